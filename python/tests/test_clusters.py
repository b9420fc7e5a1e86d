"""Work that is shared out gives the result of a local run."""

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from sklearn.exceptions import ConvergenceWarning

from spinfit import IsingModel, _parallel


@pytest.fixture
def gappy(symptoms):
    return symptoms.mask(np.random.default_rng(7).random(symptoms.shape) < 0.02)


def analyse(X, **parameters):
    model = IsingModel(select="cv", folds=3, random_state=8, **parameters).fit(X)
    stability = model.bootstrap(X, 11, block_rows=2)
    assert (model.converged_, stability.resamples) == (True, 11)
    arrays = model.fields_, model.couplings_.toarray(), stability.edges, stability.strengths
    return model.path_, [array.tolist() for array in arrays]


def test_a_dask_cluster(gappy):
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster), joblib.parallel_config("dask"), get_task_stream() as stream:
        shared = analyse(gappy)
    assert shared == analyse(gappy)
    for name, count in [("run_fold", 3), ("run_resamples", 8)]:
        assert len({task["key"] for task in stream.data if name in task["key"]}) == count


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_on_one_machine(backend, gappy):
    with joblib.parallel_config(backend):
        shared = analyse(gappy, n_jobs=2)
    assert shared == analyse(gappy)


def test_folds_that_run_out_of_time_give_an_unconverged_model(symptoms):
    with (
        joblib.parallel_config("threading"),
        pytest.warns(ConvergenceWarning, match="time ran out"),
    ):
        model = IsingModel(select="cv", n_jobs=2, max_time=0).fit(symptoms)
    assert not model.converged_


def test_ctrl_c_among_the_folds_leaves_a_fit_to_resume(symptoms, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(_parallel, "_share_out", interrupted)
    model = IsingModel(0.2).fit(symptoms).set_params(lam=None, select="cv", n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(symptoms)
    assert not model.converged_
    assert model.resume(symptoms).path_ == IsingModel(select="cv").fit(symptoms).path_
