"""Hands arrays, data frames and sparse matrices to the library's readers, which code the cells."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from spinfit import _core
from spinfit._settings import spell

if TYPE_CHECKING:
    import pandas as pd

TableLike: TypeAlias = "ArrayLike | pd.DataFrame | sparse.sparray | sparse.spmatrix"
Coding: TypeAlias = Mapping[str, Any]

# Any copy that a conversion makes has about this many cells, and Ctrl-C is heard between them.
_CHUNK_CELLS = 1 << 22
# In fewer rows, a variable might rise by chance as a column of ids does.
_FEWEST_IDS = 20
_PLAIN: Coding = {"threshold": None, "one": [], "zero": [], "missing": []}


def read(X: TableLike, coding: Coding, fit: _core.Fit | None = None) -> _core.Table:
    """`X` in the coding that is stated, or else in that of `fit`."""
    names = _column_names(X)
    if names and fit is not None:
        X, names = _without_strangers(X, names, fit.names())
    source = _Frame(X, names) if names else _Matrix(X, fit)
    if not source.is_boolean():
        return source.read(coding, fit)
    if fit is not None:
        return source.read(_PLAIN, None).recoded(fit)
    if {"False", "0"} & {*coding["one"]} or {"True", "1"} & {*coding["zero"]}:
        raise ValueError("in a table of booleans, True is always +1; pass ~X for the reverse")
    return source.read(_PLAIN, None)


def in_order_of(X: TableLike, cells: NDArray[np.float64], names: list[str]) -> NDArray[np.float64]:
    """`cells`, which run row by row over `names`, with their columns in the order that `X` has."""
    rows, places = cells.reshape(-1, len(names)), {name: k for k, name in enumerate(names)}
    order = [places[name] for name in _column_names(X) if name in places]
    return rows if len(order) < len(names) or order == sorted(order) else rows[:, order]


def variable_names(labels: Iterable[object]) -> list[str]:
    """A numbered column has the name that it would have in an array."""
    return [f"x{label}" if isinstance(label, Integral) else str(label) for label in labels]


class _Matrix:
    """An array or a sparse matrix, whose columns have no names."""

    def __init__(self, X: Any, fit: _core.Fit | None) -> None:
        if isinstance(X, str | bytes) or hasattr(X, "__fspath__"):
            raise TypeError("X must be a table, not a path; read the file first, as with pandas")
        self.is_sparse = sparse.issparse(X)
        self.cells: Any = X if self.is_sparse or np.ma.isMaskedArray(X) else np.asarray(X)
        if len(self.cells.shape) != 2:
            raise ValueError(
                f"X has the shape {self.cells.shape}; reshape it to rows of observations "
                "and columns of variables"
            )
        # The columns go in the model's order, even if its names are x1, x0.
        names = [] if fit is None else fit.names()
        self.names = names if len(set(names)) == len(names) == self.cells.shape[1] else []

    def is_boolean(self) -> bool:
        return self.cells.dtype == bool if self.is_sparse else _is_boolean(self.cells)

    def read(self, coding: Coding, fit: _core.Fit | None) -> _core.Table:
        if not self.is_sparse:
            return _read_array(self.cells, self.names, coding, fit)
        reader = _core.SparseReader(self.cells.shape, self.names, coding, fit)
        by_columns = self.cells.format == "csc"
        runs = self.cells if by_columns else self.cells.tocsr()
        if not runs.has_canonical_format:
            runs = runs.copy()
            runs.sum_duplicates()
        starts, indices = (np.require(x, np.int64, ["C", "A"]) for x in (runs.indptr, runs.indices))
        return reader.finish(by_columns, starts, indices, _numbers(runs.data))


class _Frame:
    """Named columns, each of its own type, from pandas, Polars or Arrow."""

    def __init__(self, frame: Any, names: list[str]) -> None:
        self.frame, self.names = frame, names

    def is_boolean(self) -> bool:
        if _is_pandas(self.frame) and all(dtype.kind == "b" for dtype in self.frame.dtypes):
            return True
        return all(_is_boolean(np.asarray(column)) for column in self._columns())

    def read(self, coding: Coding, fit: _core.Fit | None) -> _core.Table:
        if fit is None:
            self._refuse_ids()
        if _is_pandas(self.frame):
            dtypes = set(self.frame.dtypes)
            if len(dtypes) == 1 and _is_numeric(dtypes.pop()):
                return _read_array(self.frame.to_numpy(), self.names, coding, fit)
        reader = _core.DenseReader(self.frame.shape, True, self.names, coding, fit)
        for column in self._columns():
            _push_column(reader, column)
        return reader.finish()

    def _columns(self) -> Iterable[Any]:
        if _is_pandas(self.frame):
            return (column for _, column in self.frame.items())
        return (np.asarray(self.frame[name]) for name in self.names)

    def _refuse_ids(self) -> None:
        """A threshold would turn them into a variable."""
        first = np.asarray(next(iter(self._columns())))
        if first.dtype.kind in "iu" and len(first) >= _FEWEST_IDS and all(first[1:] > first[:-1]):
            raise ValueError(
                f"column {self.names[0]!r} holds ids; drop it, or read it with index_col=0"
            )


def _read_array(
    array: NDArray[Any], names: list[str], coding: Coding, fit: _core.Fit | None
) -> _core.Table:
    by_columns = abs(array.strides[0]) < abs(array.strides[1])
    reader = _core.DenseReader(array.shape, by_columns, names, coding, fit)
    records = array.T if by_columns else array
    step = math.ceil(_CHUNK_CELLS / records.shape[1])
    for start in range(0, len(records), step):
        _push(reader, records[start : start + step])
    return reader.finish()


def _push_column(reader: _core.DenseReader, column: Any) -> None:
    if column.dtype == bool:
        # As words, since a threshold for the other columns must not apply to these.
        reader.push_categories(["false", "true"], np.asarray(column, np.int64))
    elif isinstance(column.dtype, np.dtype):
        _push(reader, np.asarray(column))
    elif column.dtype.kind in "iuf" and hasattr(column.dtype, "numpy_dtype"):
        floats = np.promote_types(column.dtype.numpy_dtype, np.float32)
        _push(reader, column.to_numpy(floats, na_value=np.nan))
    else:
        indices, values = column.factorize()
        reader.push_categories([spell(value) for value in values], np.asarray(indices, np.int64))


def _push(reader: _core.DenseReader, cells: NDArray[Any]) -> None:
    if _is_numeric(cells.dtype) or cells.dtype.kind == "c":
        if np.ma.is_masked(cells):
            cells = np.where(np.ma.getmask(cells), np.float32("nan"), cells)
        reader.push_numbers(_numbers(cells))
        return
    # True equals 1, but a threshold applies only to the number.
    seen: dict[tuple[type, object], int] = {}
    indices = [seen.setdefault((type(cell), cell), len(seen)) for cell in cells.ravel().tolist()]
    reader.push_categories([spell(cell) for _, cell in seen], np.array(indices, np.int64))


def _numbers(cells: NDArray[Any]) -> NDArray[Any]:
    """The cells in one run of memory, in a type that Rust has."""
    if not _is_numeric(cells.dtype):
        raise ValueError(f"X holds {cells.dtype}; convert it to real numbers")
    dtype = np.dtype(np.float64) if cells.itemsize > 8 else cells.dtype.newbyteorder("=")
    numbers = np.require(cells, dtype, ["C", "A", "E"]).reshape(-1)
    return numbers.view(np.uint8) if dtype.kind == "b" else numbers


def _column_names(X: Any) -> list[str]:
    return variable_names(getattr(X, "column_names", None) or getattr(X, "columns", []))


def _without_strangers(
    frame: Any, names: list[str], wanted: Sequence[str]
) -> tuple[Any, list[str]]:
    """If `frame` has every wanted column, the others are left out, whatever they hold."""
    known = set(wanted)
    if not known < set(names):
        return frame, names
    strangers = [name for name in names if name not in known]
    message = f"columns left out, since the model has no variable for them: {strangers!r:.200}"
    warnings.warn(message, stacklevel=5)
    kept = [name for name in names if name in known]
    is_kept = [name in known for name in names]
    return frame.loc[:, is_kept] if _is_pandas(frame) else frame.select(kept), kept


def _is_pandas(table: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(table, pandas.DataFrame)


def _is_numeric(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _is_boolean(cells: NDArray[Any]) -> bool:
    """Whether every cell is a boolean or missing."""
    if cells.dtype.kind not in "fO":
        return cells.dtype.kind == "b"
    return all(
        isinstance(cell, bool | np.bool_) or spell(cell) in ("", "nan") for cell in cells.flat
    )
