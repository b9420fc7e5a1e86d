"""A progress bar that appears only once work has taken a while."""

from __future__ import annotations

import sys
import time
import warnings
from typing import Any, Self

_DELAY_SECONDS = 0.5
_FORMAT = "{desc:10} |{bar:24}| {elapsed}"


def hidden(stage: str, fraction: float) -> None:
    """Shows nothing."""


class Bar:
    """The library's progress callback, for the length of a `with` block."""

    def __init__(self, verbose: bool | None) -> None:
        in_notebook = "ipykernel" in sys.modules
        # With `None`, tqdm draws only on a terminal.
        self._disable = None if verbose is None and not in_notebook else verbose is False
        self._due = time.monotonic() + (0 if verbose else _DELAY_SECONDS)
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def __call__(self, stage: str, fraction: float) -> None:
        if self._disable or time.monotonic() < self._due:
            return
        if self._bar is None:
            # Importing it takes longer than a small fit. Without widgets it warns, and draws text.
            with warnings.catch_warnings(action="ignore"):
                from tqdm.auto import tqdm

            self._bar = tqdm(total=1, bar_format=_FORMAT, leave=False, disable=self._disable)
        self._bar.n = min(fraction, 1)
        self._bar.set_description_str(stage)
