"""Hands arrays, data frames and sparse matrices to the library's readers, which code the cells."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from spinfit import _core

if TYPE_CHECKING:
    import pandas as pd

TableLike: TypeAlias = "ArrayLike | pd.DataFrame | sparse.sparray | sparse.spmatrix"

# Any copy that a conversion makes has about this many cells, and Ctrl-C is heard between them.
_CHUNK_CELLS = 1 << 22
_NUMERIC_KINDS = "biuf"
_PLAIN: Mapping[str, object] = {"threshold": None, "one": [], "zero": [], "missing": []}


def read(X: TableLike, parameters: Mapping[str, Any], fit: _core.Fit | None = None) -> _core.Table:
    """`X` in the coding that `parameters` state, or else in that of `fit`."""
    table, names = _as_table(X), _names(X)
    if not _is_boolean(table):
        lists = {name: _spell_all(parameters[name]) for name in ("one", "zero", "missing")}
        return _Reading({"threshold": parameters["threshold"], **lists}, fit).read(table, names)
    if fit is not None:
        return _Reading(_PLAIN, None).read(table, names).recoded(fit)
    if False in _as_list(parameters["one"]) or True in _as_list(parameters["zero"]):
        raise ValueError("in a table of booleans, True is always +1; pass ~X for the reverse")
    return _Reading(_PLAIN, None).read(table, names)


@dataclass
class _Reading:
    coding: Mapping[str, object]
    fit: _core.Fit | None

    def read(self, table: Any, names: list[str]) -> _core.Table:
        if sparse.issparse(table):
            return self._read_sparse(table)
        if not _is_pandas(table):
            return self._read_array(table, names)
        dtypes = set(table.dtypes)
        if len(dtypes) == 1 and _is_numeric(dtypes.pop()):
            return self._read_array(table.to_numpy(), names)
        return self._read_columns(table, names)

    def _read_sparse(self, matrix: Any) -> _core.Table:
        reader = _core.SparseReader(matrix.shape, self.coding, self.fit)
        by_columns = matrix.format == "csc"
        runs = matrix if by_columns else matrix.tocsr()
        if not runs.has_canonical_format:
            runs = runs.copy()
            runs.sum_duplicates()
        starts, indices = (np.require(x, np.int64, ["C", "A"]) for x in (runs.indptr, runs.indices))
        return reader.finish(by_columns, starts, indices, _numbers(runs.data))

    def _read_array(self, array: NDArray[Any], names: list[str]) -> _core.Table:
        by_columns = abs(array.strides[0]) < abs(array.strides[1])
        reader = _core.DenseReader(array.shape, by_columns, names, self.coding, self.fit)
        records = array.T if by_columns else array
        step = -(-_CHUNK_CELLS // records.shape[1])
        for start in range(0, len(records), step):
            _push(reader, records[start : start + step])
        return reader.finish()

    def _read_columns(self, frame: pd.DataFrame, names: list[str]) -> _core.Table:
        reader = _core.DenseReader(frame.shape, True, names, self.coding, self.fit)
        for _, column in frame.items():
            if column.dtype == bool:
                # As words, since a threshold for the other columns must not apply to these.
                reader.push_categories(["false", "true"], column.to_numpy(np.int64))
            elif _is_numeric(column.dtype):
                _push(reader, column.to_numpy())
            elif column.dtype.kind in "iuf" and hasattr(column.dtype, "numpy_dtype"):
                floats = np.promote_types(column.dtype.numpy_dtype, np.float32)
                _push(reader, column.to_numpy(floats, na_value=np.nan))
            else:
                indices, values = column.factorize()
                reader.push_categories(_spell_all(values), np.asarray(indices, np.int64))
        return reader.finish()


def _push(reader: _core.DenseReader, cells: NDArray[Any]) -> None:
    if np.ma.is_masked(cells) and _is_numeric(cells.dtype):
        cells = np.where(np.ma.getmask(cells), np.float32("nan"), cells)
    if _is_numeric(cells.dtype):
        reader.push_numbers(_numbers(cells))
    else:
        seen: dict[object, int] = {}
        indices = [seen.setdefault(cell, len(seen)) for cell in cells.ravel().tolist()]
        reader.push_categories(_spell_all(seen), np.array(indices, np.int64))


def _numbers(cells: NDArray[Any]) -> NDArray[Any]:
    """The cells in one run of memory, in a type that Rust has."""
    if not _is_numeric(cells.dtype):
        raise ValueError(f"X holds {cells.dtype}; convert it to real numbers")
    dtype = np.dtype(np.float64) if cells.itemsize > 8 else cells.dtype.newbyteorder("=")
    numbers = np.require(cells, dtype, ["C", "A", "E"]).reshape(-1)
    return numbers.view(np.uint8) if dtype.kind == "b" else numbers


def _as_table(X: TableLike) -> Any:
    if isinstance(X, str | bytes) or hasattr(X, "__fspath__"):
        raise TypeError("X must be a table, not a path; read the file first, as with pandas")
    keeps_type = sparse.issparse(X) or _is_pandas(X) or np.ma.isMaskedArray(X)
    table: Any = X if keeps_type else np.asarray(X)
    if len(table.shape) != 2:
        raise ValueError(
            f"X has the shape {table.shape}; reshape it to rows of observations "
            "and columns of variables"
        )
    return table


def _names(table: Any) -> list[str]:
    """Empty for a table whose columns are unnamed, or only numbered from 0."""
    labels = list(getattr(table, "column_names", None) or getattr(table, "columns", []))
    return [] if labels == list(range(len(labels))) else [str(label) for label in labels]


def _is_pandas(table: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(table, pandas.DataFrame)


def _is_numeric(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in _NUMERIC_KINDS


def _is_boolean(table: Any) -> bool:
    dtypes = set(table.dtypes) if _is_pandas(table) else {table.dtype}
    return all(dtype.kind == "b" for dtype in dtypes)


def _as_list(values: object) -> list[object]:
    if values is None:
        return []
    if isinstance(values, Iterable) and not isinstance(values, str | bytes):
        return list(values)
    return [values]


def _spell_all(values: object) -> list[str]:
    return [_spell(value) for value in _as_list(values)]


def _spell(value: object) -> str:
    """A value as a text file would hold it."""
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return ""
    return value.decode() if isinstance(value, bytes) else str(value)
