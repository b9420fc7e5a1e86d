"""The estimator's parameters, in the plain types that the extension takes and checks."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

Seed: TypeAlias = int | np.integer[Any] | np.random.Generator | np.random.RandomState | None

_SAMPLING = {"chains": None, "burn_in": None, "thin": None}
_PROBLEM = "lam standardize refit select folds blocks gamma ridge method edge_weights allowed_edges"


def collect(parameters: Mapping[str, Any]) -> dict[str, Any]:
    settings = {**_SAMPLING, **parameters, "random_state": _seed(parameters["random_state"])}
    for name in ("edge_weights", "allowed_edges"):
        if settings[name] is not None:
            settings[name] = [_edge(edge) for edge in _as_list(name, settings[name])]
    for name in ("one", "zero", "missing"):
        values = [] if settings[name] is None else _as_list(name, settings[name])
        settings[name] = [spell(value) for value in values]
    return settings


def problem(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that say what to fit, rather than how."""
    return {name: settings[name] for name in _PROBLEM.split()}


def spell(value: object) -> str:
    """A value as a text file would hold it."""
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return ""
    return value.decode() if isinstance(value, bytes) else str(value)


def _seed(random_state: Seed) -> object:
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4))
    return random_state


def _as_list(name: str, values: object) -> list[object]:
    if isinstance(values, Iterator):
        raise ValueError(f"{name} must be a list, since an iterator is used up by one call")
    if isinstance(values, Iterable) and not isinstance(values, str | bytes):
        return list(values)
    return [values]


def _edge(edge: object) -> object:
    if not isinstance(edge, Iterable):
        return edge
    # In an array with weights, the indices are floats too.
    return tuple(int(x) if isinstance(x, float) and x.is_integer() else x for x in edge)
