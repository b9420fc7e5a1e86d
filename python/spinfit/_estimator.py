"""The estimator."""

from __future__ import annotations

import json
import math
import sys
import warnings
from collections.abc import Collection, Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from spinfit import _core, _parallel, _parameters, _settings, _tables
from spinfit._progress import Bar
from spinfit._results import Certificate, Stability, parse_stability
from spinfit._settings import Seed
from spinfit._tables import TableLike

if TYPE_CHECKING:
    import networkx as nx
    from sklearn.utils import Tags

Path: TypeAlias = str | PathLike[str]


class IsingModel(DensityMixin, BaseEstimator):
    """A sparse Ising model, fitted to a binary table by L1-penalised maximum likelihood.

    With spins s of -1 and +1, a row has the weight exp(sum h_i s_i + sum_{i<j} J_ij s_i s_j).

    A table is a NumPy array, a data frame or a SciPy sparse matrix, with a row for each
    observation. Its cells are 0/1, -1/1, 1/2, False/True or no/yes, unless `threshold`, `one` or
    `zero` say otherwise. NaN, None, NA and masked cells are missing. In a table of booleans, True
    is always +1.

    Parameters
    ----------
    lam
        The strength of the L1 penalty. Larger values give fewer edges. None chooses it.
    standardize
        Scales each pair's penalty by its standard deviations, so that rare variables can have
        edges. By default, only if `lam` is chosen.
    refit
        Prunes the edges by the extended BIC, and fits the rest again without the L1 penalty. By
        default, only if `lam` is chosen.
    select
        What chooses `lam`: the extended BIC, or the likelihood of held-out rows.
    folds, blocks
        The parts that "cv" splits the rows into, and whether each is a run of consecutive rows,
        as a time series needs.
    gamma
        The extended BIC charges each edge log N + 4 gamma log p.
    ridge
        The strength of the L2 penalty.
    method
        The loss. The pseudolikelihood is an approximation without sampling, and needs `lam`.
    edge_weights
        (i, j, w) multiplies a pair's L1 penalty by w. 0 leaves it free, and infinity forbids it.
    allowed_edges
        The only pairs (i, j) that may have edges.
    threshold
        Numbers of at least this are +1, and smaller ones -1.
    one, zero, missing
        The value or values that are +1, -1 and missing.
    tol
        The largest residual of a converged fit. Halving it takes about four times the work.
    max_time
        Seconds after which a fit ends with its best model so far.
    random_state
        One seed gives one model, on any number of threads or workers.
    backend
        Where the chains run, except for predictions. A number is an index into `spinfit.devices()`.
    threads
        CPU threads in each process. By default, `OMP_NUM_THREADS` or all of them.
    n_jobs
        joblib's workers, for folds and resamples. Threads already use every core of one machine.
    verbose
        By default, long work shows a progress bar on a terminal or in a notebook. True always
        shows it, with `summary_`, and False never does.

    Attributes
    ----------
    fields_ : ndarray
        h, one for each variable.
    couplings_ : scipy.sparse.csr_array
        J, symmetric and with zeros on the diagonal.
    names_ : list of str
        The data frame's columns, or else x0, x1 and so on.
    lam_ : float
        The strength of the penalty, given or chosen.
    path_ : list of dict or None
        Each `lam` that was tried, and how it did.
    converged_ : bool
        Whether the chains mix and the certificate meets `tol`.
    status_ : str
        Why the fit ended.
    certificate_ : Certificate or None
        How close the model is to the optimum.
    summary_, engine_ : str
        How the table was read, and what computed the gradients. Empty in a loaded model.
    """

    def __init__(
        self,
        lam: float | None = None,
        *,
        standardize: bool | None = None,
        refit: bool | None = None,
        select: Literal["ebic", "cv"] = "ebic",
        folds: int = 5,
        blocks: bool = False,
        gamma: float = 0.5,
        ridge: float = 0.0,
        method: Literal["likelihood", "pseudolikelihood"] = "likelihood",
        edge_weights: Collection[tuple[int, int, float]] | None = None,
        allowed_edges: Collection[tuple[int, int]] | None = None,
        threshold: float | None = None,
        one: object = None,
        zero: object = None,
        missing: object = None,
        tol: float = 0.25,
        max_time: float | None = None,
        random_state: Seed = 0,
        backend: Literal["auto", "cpu", "gpu"] | int = "auto",
        threads: int | None = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.lam = lam
        self.standardize = standardize
        self.refit = refit
        self.select = select
        self.folds = folds
        self.blocks = blocks
        self.gamma = gamma
        self.ridge = ridge
        self.method = method
        self.edge_weights = edge_weights
        self.allowed_edges = allowed_edges
        self.threshold = threshold
        self.one = one
        self.zero = zero
        self.missing = missing
        self.tol = tol
        self.max_time = max_time
        self.random_state = random_state
        self.backend = backend
        self.threads = threads
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Fits the model to `X`, and warns if it does not converge. `y` is ignored.

        Ctrl-C raises as usual, and leaves the best model so far, which `resume` carries on with.
        """
        settings = self._settings()
        table = _tables.read(X, settings)
        if self.verbose:
            print(table.summary, file=sys.stderr)
        with Bar(self.verbose) as bar:
            return self._conclude(table, *_parallel.fit(table, settings, bar))

    def resume(self, X: TableLike) -> Self:
        """Carries on with a fit of `X` that was cut short, or takes it to a smaller `tol`."""
        table, settings = self._read(X), self._settings()
        if changed := [name for name, value in self._problem.items() if settings[name] != value]:
            raise ValueError(f"{changed[0]} differs from the fit being resumed; call fit instead")
        with Bar(self.verbose) as bar:
            return self._conclude(table, *_core.resume(self._fit, table, settings, bar))

    def score(self, X: TableLike, y: object = None) -> float:
        """The mean of `score_samples`. Higher is better."""
        table = self._read(X)
        with Bar(self.verbose) as bar:
            _, mean, mixed = _core.score(self._fit, table, self._settings(), bar)
        _warn_unless(mixed, "the score")
        return mean

    def score_samples(self, X: TableLike) -> NDArray[np.float64]:
        """The natural logarithm of each row's probability, with missing cells summed over."""
        table = self._read(X)
        with Bar(self.verbose) as bar:
            rows, _, mixed = _core.score(self._fit, table, self._settings(), bar)
        _warn_unless(mixed, "the scores")
        return rows

    def predict_proba(self, X: TableLike) -> NDArray[np.float64]:
        """For every cell, the probability that it is +1 given the rest of its row.

        A cell that is present is predicted as if it were not.
        """
        table = self._read(X)
        with Bar(self.verbose) as bar:
            cells, mixed = _core.conditionals(self._fit, table, self._settings(backend="cpu"), bar)
        _warn_unless(mixed, "some probabilities")
        return _tables.in_order_of(X, cells, self.names_)

    def impute(self, X: TableLike) -> NDArray[np.float64]:
        """`X` as 0 and 1, with `predict_proba` in its missing cells."""
        table = self._read(X)
        with Bar(self.verbose) as bar:
            cells, mixed = _core.impute(self._fit, table, self._settings(backend="cpu"), bar)
        _warn_unless(mixed, "some probabilities")
        return _tables.in_order_of(X, cells, self.names_)

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Mapping[str, int] | None = None,
        random_state: Seed = None,
        chains: int | None = None,
        burn_in: int | None = None,
        thin: int | None = None,
    ) -> NDArray[np.bool_]:
        """Draws rows, in which True is +1. Each call draws new ones, unless it is given a seed.

        `given` holds variables fixed, by name. The chains, the sweeps of burn-in and the sweeps
        between the rows of one chain need no tuning.
        """
        check_is_fitted(self)
        spins = [
            (name, _is_plus(name, value))
            for name, value in ([] if given is None else given.items())
        ]
        settings = self._settings(
            n_samples=n_samples,
            random_state=random_state,
            chains=chains,
            burn_in=burn_in,
            thin=thin,
        )
        with Bar(self.verbose) as bar:
            cells, mixed = _core.sample(self._fit, spins, settings, bar)
        _warn_unless(mixed, "the rows")
        return cells.view(np.bool_).reshape(-1, self.n_features_in_)

    def bootstrap(
        self, X: TableLike, n_resamples: int = 1000, *, block_rows: int = 1, level: float = 0.95
    ) -> Stability:
        """Repeats the fit of `X` at `lam_` on resamples of its rows.

        Rows are drawn in runs of `block_rows`, which in a time series should outlast its memory.
        Each interval holds the share `level` of the resamples.
        """
        table = self._read(X)
        settings = self._settings(n_resamples=n_resamples, block_rows=block_rows, level=level)
        with Bar(self.verbose) as bar:
            stability = parse_stability(_parallel.bootstrap(self._fit, table, settings, bar))
        if stability.failures:
            message = f"{stability.failures} of {n_resamples} resamples could not be fitted"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return stability

    @overload
    def report(self, X: TableLike) -> str: ...
    @overload
    def report(self, X: TableLike, path: Path) -> None: ...
    def report(self, X: TableLike, path: Path | None = None) -> str | None:
        """An HTML page that compares the model with `X`, written to `path` or else returned."""
        table = self._read(X)
        with Bar(self.verbose) as bar:
            page, mixed = _core.report(self._fit, table, path, self._settings(), bar)
        _warn_unless(mixed, "the comparisons with the data")
        return page

    def save(self, path: Path) -> None:
        """Writes the model file that the command and the Rust library share."""
        check_is_fitted(self)
        self._fit.save(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads a model file. The estimator's parameters are those of the fit that wrote it."""
        fit = _core.Fit.load(path)
        parameters = json.loads(fit.parameters())
        # JSON has neither tuples nor infinity.
        weights = [(i, j, math.inf if w is None else w) for i, j, w in parameters["edge_weights"]]
        parameters["edge_weights"] = weights or None
        return cls(**parameters)._adopt(fit)

    @classmethod
    def from_parameters(
        cls,
        fields: ArrayLike,
        couplings: ArrayLike | sparse.sparray | sparse.spmatrix,
        names: Iterable[str] | None = None,
    ) -> Self:
        """The model with this h and this symmetric J, ready to sample, score and predict."""
        return cls()._adopt(_parameters.to_fit(fields, couplings, names))

    def to_zero_one(self) -> tuple[NDArray[np.float64], sparse.csr_array[np.float64]]:
        """The thresholds and weights of the same distribution over 0 and 1, as in IsingFit."""
        check_is_fitted(self)
        weights = _parameters.to_matrix(self._fit, self.n_features_in_, zero_one=True)
        return self._fit.fields(zero_one=True), weights

    def to_networkx(self) -> nx.Graph[str]:
        """A graph of the variables by name, with h as a node's `field` and J as `weight`."""
        check_is_fitted(self)
        return _parameters.to_graph(self._fit)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """`names_`, if the table had names."""
        check_is_fitted(self)
        if all(name == f"x{index}" for index, name in enumerate(self.names_)):
            raise AttributeError("the table that was fitted had no names")
        return np.array(self.names_, object)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _settings(self, **others: object) -> dict[str, Any]:
        return _settings.collect({name: getattr(self, name) for name in _PARAMETERS} | others)

    def _read(self, X: TableLike) -> _core.Table:
        check_is_fitted(self)
        return _tables.read(X, self._settings(), self._fit)

    def _conclude(
        self, table: _core.Table, fit: _core.Fit, interruption: BaseException | None
    ) -> Self:
        self._adopt(fit).summary_ = table.summary
        if interruption is not None:
            raise interruption
        if not self.converged_:
            warnings.warn(f"not converged: {self._advice}", ConvergenceWarning, stacklevel=3)
        return self

    def _adopt(self, fit: _core.Fit) -> Self:
        outcome = json.loads(fit.outcome())
        certificate, path = outcome["certificate"], outcome["path"]
        self._fit = fit
        self._problem = _settings.problem(self._settings())

        self._advice: str | None = outcome["advice"]
        self.names_ = fit.names()
        self.n_features_in_ = len(self.names_)
        self.fields_ = fit.fields(zero_one=False)
        self.couplings_ = _parameters.to_matrix(fit, self.n_features_in_, zero_one=False)
        self.lam_: float = outcome["lambda"]
        self.path_: list[dict[str, float]] | None = path and path["points"]
        self.converged_: bool = outcome["converged"]
        self.status_: str = outcome["status"]
        self.certificate_: Certificate | None = certificate and Certificate(**certificate)
        self.summary_ = ""
        self.engine_: str = outcome["engine"]
        return self


# `get_params` would inspect the signature again at every call.
_PARAMETERS = tuple(IsingModel().get_params())


def _is_plus(name: str, value: object) -> bool:
    if value not in (1, 0, -1):
        raise ValueError(f"{name!r} must be given as True or False, not {value!r}")
    return bool(value == 1)


def _warn_unless(mixed: bool, results: str) -> None:
    if not mixed:
        message = f"the chains did not mix, so {results} may be wrong"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
