"""Long work leaves the interpreter alive: its threads, its signals and its child processes."""

import multiprocessing
import signal
import sys
import threading

import numpy as np
import pytest

from spinfit import IsingModel, _estimator
from spinfit._progress import Bar

# Settings that would take hours.
ENDLESS = {"lam": 0.02, "tol": 0.001}


@pytest.fixture
def ctrl_c(monkeypatch):
    """Has another thread press Ctrl-C once the work is under way. That thread needs the GIL."""
    under_way = threading.Event()

    class Telltale(Bar):
        def __call__(self, stage, fraction):
            under_way.set()

    def press():
        under_way.wait()
        signal.raise_signal(signal.SIGINT)

    def arm():
        monkeypatch.setattr(_estimator, "Bar", Telltale)
        threading.Thread(target=press, daemon=True).start()

    # A background job inherits a signal that is ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield arm
    signal.signal(signal.SIGINT, earlier)


def test_ctrl_c_ends_a_fit_and_keeps_its_best_model(ctrl_c, symptoms):
    model = IsingModel(**ENDLESS)
    ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        model.fit(symptoms)
    assert (model.converged_, model.status_) == (False, "cancelled")


@pytest.mark.parametrize("use", ["sample", "bootstrap", "predict_proba", "score"])
def test_ctrl_c_ends_other_work(use, ctrl_c, symptoms):
    model = IsingModel(0.02).fit(symptoms)
    gaps = np.full((1_000_000, 24), np.nan, np.float16)
    gaps[:, 0] = 1
    work = {
        "sample": lambda: model.sample(burn_in=10**12),
        "bootstrap": lambda: model.bootstrap(symptoms, 100_000),
        "predict_proba": lambda: model.predict_proba(gaps),
        "score": lambda: model.score(gaps),
    }
    ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        work[use]()


@pytest.mark.parametrize("verbose", [True, None, False])
@pytest.mark.filterwarnings("ignore:not converged")
def test_progress_goes_to_a_pipe_only_on_request(verbose, symptoms, capsys):
    IsingModel(**ENDLESS, max_time=1, verbose=verbose).fit(symptoms)
    out, err = capsys.readouterr()
    assert out == ""
    assert ("1000 rows" in err and "optimising |" in err) if verbose else err == ""


def fit_edges(X):
    return IsingModel(0.05).fit(X).couplings_.nnz


@pytest.mark.skipif(sys.platform != "linux", reason="forking is usual only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_can_fit(symptoms):
    edges = fit_edges(symptoms)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit_edges, [symptoms]).get(timeout=300) == edges
