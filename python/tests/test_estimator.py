"""The estimator behaves as scikit-learn's do."""

import math
import os
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer
from sklearn.utils.estimator_checks import check_estimator

import spinfit
from spinfit import IsingModel


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    worded = "the error is raised, in other words than scikit-learn's"
    classifying = "the check takes any estimator with predict_proba for a classifier"
    excused = {
        "check_complex_data": worded,
        "check_estimators_empty_data_messages": worded,
        "check_fit2d_predict1d": worded,
        "check_n_features_in_after_fitting": worded,
        "check_estimator_sparse_array": classifying,
        "check_estimator_sparse_matrix": classifying,
    }
    results = check_estimator(IsingModel(0.1, threshold=0.5), expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) >= 30


def test_a_clone_has_the_parameters_and_no_fit(rows):
    model = IsingModel(0.1, one=[1], edge_weights=[(0, 1, math.inf)], threads=1).fit(rows)
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    for use in (copy.score, copy.predict_proba, copy.bootstrap, copy.report, copy.resume):
        with pytest.raises(NotFittedError):
            use(rows)
    for use in (copy.sample, copy.to_networkx, copy.to_zero_one, lambda: copy.save("unused")):
        with pytest.raises(NotFittedError):
            use()


def test_a_grid_search_prefers_the_penalty_that_predicts(symptoms):
    search = GridSearchCV(IsingModel(), {"lam": [1, 0.02, 0.3]}, cv=3, n_jobs=2).fit(symptoms)
    assert search.best_params_ == {"lam": 0.02}
    assert search.best_estimator_.converged_


def test_it_ends_a_pipeline(rows):
    pipeline = make_pipeline(Binarizer(threshold=2), IsingModel(0.05)).fit(5 * rows)
    assert pipeline.score(5 * rows) == IsingModel(0.05).fit(rows).score(rows)
    assert not hasattr(pipeline[-1], "feature_names_in_")


def test_a_pickle_holds_the_fit(symptoms):
    model = IsingModel().fit(symptoms)
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.certificate_, copy.path_) == (model.certificate_, model.path_)
    np.testing.assert_array_equal(copy.predict_proba(symptoms), model.predict_proba(symptoms))


def test_infinite_weights_survive_the_model_file(rows, tmp_path):
    model = IsingModel(0.01, edge_weights=[(0, 1, math.inf), (2, 3, 0.5)]).fit(rows)
    model.save(tmp_path / "model.json")
    assert IsingModel.load(tmp_path / "model.json").edge_weights == model.edge_weights


def test_an_unconverged_fit_warns_and_can_be_resumed(symptoms):
    with pytest.warns(ConvergenceWarning, match=r"time ran out.*resume\(X\).*`max_time`") as caught:
        model = IsingModel(max_time=0).fit(symptoms)
    assert caught[0].filename == __file__
    assert (model.converged_, model.status_) == (False, "out_of_time")
    with pytest.raises(ValueError, match="other data"):
        model.resume(symptoms[1:])
    with pytest.raises(ValueError, match="lam differs"):
        model.set_params(lam=0.1).resume(symptoms)
    assert model.set_params(lam=None, max_time=None).resume(symptoms).converged_
    assert model.couplings_.nnz > 0


def test_chains_that_have_not_mixed_warn():
    couplings = 1.5 * (np.eye(30, k=1) + np.eye(30, k=-1))
    with pytest.warns(ConvergenceWarning, match="did not mix"):
        IsingModel.from_parameters(np.zeros(30), couplings).sample(burn_in=2, random_state=0)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"lam": -1}, "0 or more"),
        ({"lam": "big"}, "lam must be a number or None, not 'big'"),
        ({"select": "aic"}, "select must be 'ebic' or 'cv'"),
        ({"select": "cv", "folds": 1, "n_jobs": 2}, "folds"),
        ({"method": "pseudolikelihood"}, "give lam"),
        ({"max_time": -1}, "max_time"),
        ({"random_state": -1}, "random_state"),
        ({"threads": 0}, "threads"),
        ({"backend": "tpu"}, "backend"),
        ({"allowed_edges": [(0, 6)]}, "not a pair"),
        ({"edge_weights": [0, 1, 2]}, "edge_weights"),
        ({"allowed_edges": zip([0], [1], strict=True)}, "iterator"),
        ({"threshold": "3"}, "threshold"),
    ],
)
def test_a_bad_parameter_is_named(parameters, cause, rows):
    with pytest.raises(ValueError, match=cause):
        IsingModel(**parameters).fit(rows.astype(int))


def test_bad_arguments_are_named(small, rows):
    for use, cause in [
        (lambda: small.sample(-1), "n_samples"),
        (lambda: small.sample(given={"z": 1}), '"z"'),
        (lambda: small.sample(given={"a": 2}), "True or False"),
        (lambda: IsingModel().fit(rows).bootstrap(rows, level=95), "level"),
        (lambda: IsingModel().fit(rows).bootstrap(rows[::-1]), "other data"),
    ]:
        with pytest.raises(ValueError, match=cause):
            use()


@pytest.mark.skipif(os.environ.get("SPINFIT_SKIP_GPU") == "1", reason="opted out")
def test_a_fit_runs_on_the_gpu(rows):
    model = IsingModel(0.05, backend="gpu").fit(rows)
    assert model.converged_
    assert model.engine_ == spinfit.devices()[0]
    assert model.predict_proba(rows).shape == rows.shape
    with pytest.raises(ValueError, match="no adapter"):
        IsingModel(0.05, backend=len(spinfit.devices())).fit(rows)
