"""What fits and bootstraps report."""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_SPREAD = ("estimate", "frequency", "mean", "low", "high")
_SPREAD_COLUMNS = [(name, float) for name in _SPREAD]


@dataclass(frozen=True)
class Certificate:
    """The largest optimality residual of a model, measured on fresh samples.

    Every residual is zero at the optimum, and its unit is usually the penalty. The bounds hold
    together, for all fields and pairs, with 99% confidence.
    """

    residual: float
    """The largest estimate of a residual. Noise inflates it."""
    lower_bound: float
    """Some residual is at least this."""
    upper_bound: float
    """Every residual is below this."""
    samples: int
    """Sweeps of single chains behind the estimates, or 0 if the model was enumerated."""
    mixing_sweeps: int
    """Sweeps in which chains forget their starts, or 0 if the model was enumerated."""


@dataclass(frozen=True, eq=False)
class Stability:
    """What a bootstrap found. Its tables are structured arrays, which `pandas.DataFrame` takes.

    Both have the columns `estimate` (the value in the fit), `frequency` (the share of resamples
    in which it is not zero), `mean`, `low` and `high` (with zeros included).
    """

    resamples: int
    """The resamples behind the figures."""
    failures: int
    """The resamples that were left out because their fits broke down."""
    level: float
    """The share of the resamples that lie from `low` to `high`."""
    edges: NDArray[np.void]
    """Each coupling in the fit or in any resample, by `i` < `j`, named `first` and `second`."""
    strengths: NDArray[np.void]
    """For each `variable`, the sum of the absolute couplings of its edges."""


def parse_stability(text: str) -> Stability:
    found = json.loads(text)
    names = found["names"]

    def figures(spread: dict[str, float]) -> list[float]:
        return [spread[name] for name in _SPREAD]

    edges = np.array(
        [(i, j, names[i], names[j], *figures(spread)) for i, j, spread in found["edges"]],
        [("i", int), ("j", int), ("first", object), ("second", object), *_SPREAD_COLUMNS],
    )
    strengths = np.array(
        [(name, *figures(spread)) for name, spread in zip(names, found["strengths"], strict=True)],
        [("variable", object), *_SPREAD_COLUMNS],
    )
    return Stability(found["resamples"], found["failures"], found["level"], edges, strengths)
