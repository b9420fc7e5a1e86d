from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "DenseReader",
    "Fit",
    "SparseReader",
    "Table",
    "__version__",
    "combine_folds",
    "combine_resamples",
    "conditionals",
    "count_folds",
    "count_resamples",
    "devices",
    "fit",
    "impute",
    "report",
    "resume",
    "run_fold",
    "run_resamples",
    "sample",
    "score",
]

_Settings: TypeAlias = Mapping[str, object]
_Show: TypeAlias = Callable[[str, float], None]
_Path: TypeAlias = str | PathLike[str]
_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.int64]
_Attempt: TypeAlias = tuple[Fit, BaseException | None]

__version__: str

@final
class Table:
    def __new__(cls, pickled: bytes) -> Self: ...
    @property
    def summary(self) -> str: ...
    def recoded(self, fit: Fit) -> Table: ...

@final
class DenseReader:
    def __new__(
        cls,
        shape: Sequence[int],
        by_columns: bool,
        names: Sequence[str],
        settings: _Settings,
        fit: Fit | None,
    ) -> Self: ...
    def push_numbers(self, array: NDArray[Any]) -> None: ...
    def push_categories(self, values: Sequence[str], indices: _Indices) -> None: ...
    def finish(self) -> Table: ...

@final
class SparseReader:
    def __new__(
        cls, shape: Sequence[int], names: Sequence[str], settings: _Settings, fit: Fit | None
    ) -> Self: ...
    def finish(
        self, by_columns: bool, starts: _Indices, indices: _Indices, values: NDArray[Any]
    ) -> Table: ...

@final
class Fit:
    def __new__(cls, text: str) -> Self: ...
    @staticmethod
    def load(path: _Path) -> Fit: ...
    def save(self, path: _Path) -> None: ...
    def names(self) -> list[str]: ...
    def fields(self, zero_one: bool) -> _Floats: ...
    def edges(self, zero_one: bool) -> tuple[NDArray[np.int32], NDArray[np.int32], _Floats]: ...
    def outcome(self) -> str: ...
    def parameters(self) -> str: ...

def devices() -> list[str]: ...
def fit(table: Table, settings: _Settings, show: _Show) -> _Attempt: ...
def resume(saved: Fit, table: Table, settings: _Settings, show: _Show) -> _Attempt: ...
def count_folds(table: Table, settings: _Settings, show: _Show) -> int: ...
def run_fold(table: Table, settings: _Settings, index: int, show: _Show) -> bytes: ...
def combine_folds(
    table: Table, settings: _Settings, folds: Sequence[bytes], show: _Show
) -> _Attempt: ...
def count_resamples(fit: Fit, table: Table, settings: _Settings) -> int: ...
def run_resamples(
    fit: Fit, table: Table, settings: _Settings, start: int, stop: int, show: _Show
) -> bytes: ...
def combine_resamples(
    fit: Fit, table: Table, settings: _Settings, batches: Sequence[bytes], show: _Show
) -> str: ...
def sample(
    fit: Fit, given: Sequence[tuple[str, bool]], settings: _Settings, show: _Show
) -> tuple[NDArray[np.uint8], bool]: ...
def score(
    fit: Fit, table: Table, settings: _Settings, show: _Show
) -> tuple[_Floats, float, bool]: ...
def conditionals(
    fit: Fit, table: Table, settings: _Settings, show: _Show
) -> tuple[_Floats, bool]: ...
def impute(fit: Fit, table: Table, settings: _Settings, show: _Show) -> tuple[_Floats, bool]: ...
def report(
    fit: Fit, table: Table, path: _Path | None, settings: _Settings, show: _Show
) -> tuple[str | None, bool]: ...
