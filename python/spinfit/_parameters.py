"""A model's fields and couplings, as Python's arrays and graphs, and back."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from spinfit import _core
from spinfit._tables import variable_names

if TYPE_CHECKING:
    import networkx as nx


_ROUNDING = 1e-6


def to_matrix(fit: _core.Fit, size: int, *, zero_one: bool) -> sparse.csr_array[np.float64]:
    """The symmetric matrix of couplings."""
    i, j, values = fit.edges(zero_one)
    both_ways = np.concatenate([j, i]), np.concatenate([i, j])
    return sparse.csr_array((np.concatenate([values, values]), both_ways), shape=(size, size))


def to_graph(fit: _core.Fit) -> nx.Graph[str]:
    # An optional dependency.
    import networkx as nx

    names = fit.names()
    if len(set(names)) < len(names):
        raise ValueError("two variables have the same name, so they would be one node")
    graph: nx.Graph[str] = nx.Graph(coding="-1/+1")
    fields = fit.fields(False).tolist()
    graph.add_nodes_from((name, {"field": h}) for name, h in zip(names, fields, strict=True))
    edges = zip(*(column.tolist() for column in fit.edges(False)), strict=True)
    graph.add_weighted_edges_from((names[i], names[j], coupling) for i, j, coupling in edges)
    return graph


def to_fit(
    fields: ArrayLike,
    couplings: ArrayLike | sparse.sparray | sparse.spmatrix,
    names: Iterable[str] | None,
) -> _core.Fit:
    """The model with these parameters, by way of its file."""
    labels = [getattr(part, "axes", []) for part in (fields, couplings)]
    orders = {tuple(variable_names(axis)) for axes in labels for axis in axes}
    if len(orders) > 1:
        raise ValueError("fields and couplings must have the same labels, in the same order")
    if names is None and orders:
        names = orders.pop()
    vector = np.asarray(fields, float)
    is_sparse = sparse.issparse(couplings)
    matrix: Any = sparse.csr_array(cast(Any, couplings) if is_sparse else np.asarray(couplings))
    matrix = matrix.astype(float)
    matrix.sum_duplicates()
    if vector.ndim != 1 or matrix.shape != vector.shape * 2:
        raise ValueError(
            f"fields of shape {vector.shape} do not go with couplings of {matrix.shape}"
        )
    if not (np.isfinite(vector).all() and np.isfinite(matrix.data).all()):
        raise ValueError("fields and couplings must be finite")
    if abs(matrix - matrix.T).max() > _ROUNDING * abs(matrix).max() or matrix.diagonal().any():
        raise ValueError("couplings must be symmetric, with zeros on the diagonal")
    upper = sparse.triu(matrix, 1)
    keys = {
        "fields": vector.tolist(),
        "edges": list(
            zip(upper.row.tolist(), upper.col.tolist(), upper.data.tolist(), strict=True)
        ),
        "names": None if names is None else [str(name) for name in names],
    }
    return _core.Fit(json.dumps(keys))
