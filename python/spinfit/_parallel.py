"""Shares out folds and resamples through joblib, whose back end may be a cluster."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import joblib

from spinfit import _core
from spinfit._progress import Bar, hidden

# Enough to even out the workers' loads.
_BATCHES_PER_WORKER = 4
# A batch starts with about one resample's work, and Ctrl-C cannot stop it on another machine.
_LARGEST_BATCH = 32


def fit(
    table: _core.Table, settings: Mapping[str, Any], bar: Bar
) -> tuple[_core.Fit, BaseException | None]:
    """The fit, and the exception that cut it short, if one did."""
    is_cross_validated = settings["lam"] is None and settings["select"] == "cv"
    if not is_cross_validated or joblib.effective_n_jobs(settings["n_jobs"]) == 1:
        return _core.fit(table, settings, bar)
    started = time.time()
    tasks = [(table, settings, started, k) for k in range(_core.count_folds(table, settings, bar))]
    try:
        folds = _share_out(_run_fold, tasks, settings["n_jobs"], "validating", bar)
    except KeyboardInterrupt as interruption:
        # Without the folds, the best model so far is the one that every path starts from.
        return _core.fit(table, {**settings, "max_time": 0}, hidden)[0], interruption
    return _core.combine_folds(table, _with_time_left(settings, started), folds, bar)


def bootstrap(fit: _core.Fit, table: _core.Table, settings: Mapping[str, Any], bar: Bar) -> str:
    """The bootstrap's findings, in JSON."""
    total = _core.count_resamples(fit, table, settings)
    workers = joblib.effective_n_jobs(settings["n_jobs"])
    if workers == 1:
        batches = [_core.run_resamples(fit, table, settings, 0, total, bar)]
    else:
        count = max(min(total, _BATCHES_PER_WORKER * workers), math.ceil(total / _LARGEST_BATCH))
        bounds = pairwise(total * batch // count for batch in range(count + 1))
        tasks = [(fit, table, settings, start, stop, hidden) for start, stop in bounds]
        batches = _share_out(_core.run_resamples, tasks, settings["n_jobs"], "resampling", bar)
    return _core.combine_resamples(fit, table, settings, batches, hidden)


def _run_fold(table: _core.Table, settings: Mapping[str, Any], started: float, index: int) -> bytes:
    return _core.run_fold(table, _with_time_left(settings, started), index, hidden)


def _with_time_left(settings: Mapping[str, Any], started: float) -> Mapping[str, Any]:
    if settings["max_time"] is None:
        return settings
    # Machines share no clock but the wall's.
    return {**settings, "max_time": max(settings["max_time"] - (time.time() - started), 0)}


def _share_out(
    work: Callable[..., bytes],
    tasks: Sequence[tuple[object, ...]],
    n_jobs: int | None,
    stage: str,
    bar: Bar,
) -> list[bytes]:
    backend, _ = joblib.parallel.get_active_backend()
    return_as = "generator" if backend.supports_return_generator else "list"
    parallel = joblib.Parallel(n_jobs, return_as=return_as, batch_size=1)
    results = []
    for result in parallel(joblib.delayed(work)(*task) for task in tasks):
        results.append(result)
        bar(stage, len(results) / len(tasks))
    return results
