"""Fits, scores, predictions and samples, against enumeration."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax

from spinfit import IsingModel

STATES = np.array(list(itertools.product([False, True], repeat=6)))
SPINS = 2.0 * STATES - 1


def law(model):
    pulls = SPINS @ model.couplings_.toarray() / 2
    return softmax(((model.fields_ + pulls) * SPINS).sum(axis=1))


def agreeing(row):
    return (np.isnan(row) | (row == STATES)).all(axis=1)


@pytest.fixture
def gappy(rows):
    return np.where(np.random.default_rng(3).random((40, 6)) < 0.3, np.nan, rows[:40])


def test_a_fit_is_optimal(rows):
    model = IsingModel(0.05).fit(rows)
    weights, seen, couplings = law(model), 2.0 * rows - 1, model.couplings_.toarray()
    gradient = SPINS.T @ (weights[:, None] * SPINS) - seen.T @ seen / len(seen)
    assert model.converged_
    assert 0 < model.couplings_.nnz < 30
    np.testing.assert_allclose(weights @ SPINS, seen.mean(axis=0), atol=1e-6)
    edges = couplings != 0
    np.testing.assert_allclose(gradient[edges], -0.05 * np.sign(couplings[edges]), atol=1e-6)
    assert np.abs(gradient).max() < 0.05 + 1e-6


def test_the_default_fit_finds_the_true_graph(symptoms, symptoms_csv):
    model = IsingModel().fit(symptoms)
    found = model.to_networkx()
    truth = IsingModel.load(symptoms_csv.with_suffix(".json")).to_networkx()
    assert sum(found.has_edge(*edge) for edge in truth.edges) >= 0.9 * found.size()
    assert found.size() >= 0.9 * truth.size()
    assert model.certificate_.upper_bound < 2 * model.tol
    assert model.lam_ == min(model.path_, key=lambda point: point["score"])["lambda"]
    assert list(model.feature_names_in_) == list(symptoms.columns)
    assert model.summary_.startswith("1000 rows, 24 variables")


def test_edges_can_be_forbidden_or_left_free(rows):
    model = IsingModel(5, edge_weights=np.array([[0, 1, 0.0]])).fit(rows)
    assert np.transpose(model.couplings_.nonzero()).tolist() == [[0, 1], [1, 0]]
    model = IsingModel(0, allowed_edges=np.array([[4, 2]])).fit(rows)
    assert np.transpose(model.couplings_.nonzero()).tolist() == [[2, 4], [4, 2]]


def test_scores_sum_over_missing_cells(small, gappy):
    expected = [np.log(law(small)[agreeing(row)].sum()) for row in gappy]
    np.testing.assert_allclose(small.score_samples(gappy), expected, atol=1e-12)
    assert small.score(gappy) == pytest.approx(np.mean(expected))


def test_each_cell_is_predicted_from_the_rest_of_its_row(small, gappy):
    def conditional(row, k):
        weights = law(small) * agreeing(np.where(np.arange(6) == k, np.nan, row))
        return weights @ STATES[:, k] / weights.sum()

    expected = [[conditional(row, k) for k in range(6)] for row in gappy]
    np.testing.assert_allclose(small.predict_proba(gappy), expected)
    np.testing.assert_allclose(small.impute(gappy), np.where(np.isnan(gappy), expected, gappy))


@pytest.mark.parametrize("given", [{}, {"b": True, "e": 0}])
def test_samples_have_the_law(small, given):
    count = 40_000
    weights = law(small) * agreeing(np.array([given.get(k, np.nan) for k in small.names_], float))
    weights /= weights.sum()
    drawn = small.sample(count, given=given, random_state=4)
    shares = np.bincount(drawn @ 2 ** np.arange(5, -1, -1), minlength=64) / count
    # Rows of one chain are a little correlated, and a rare state is far from normal.
    allowed = 5 * np.sqrt(1.5 * weights / count) + 3 * (weights > 0) / count
    assert (np.abs(shares - weights) <= allowed).all()


def test_samples_repeat_only_with_a_seed(small):
    assert (small.sample(50, random_state=5) == small.sample(50, random_state=5)).all()
    assert (small.sample(50) != small.sample(50)).any()


def test_the_zero_one_coding_is_the_same_distribution(small):
    thresholds, weights = small.to_zero_one()
    log_weights = ((thresholds + STATES @ weights.toarray() / 2) * STATES).sum(axis=1)
    np.testing.assert_allclose(softmax(log_weights), law(small))


def test_the_graph_holds_the_parameters(small):
    graph = small.to_networkx()
    assert [field for _, field in graph.nodes(data="field")] == list(small.fields_)
    matrix = nx.to_numpy_array(graph, small.names_)
    np.testing.assert_array_equal(matrix, small.couplings_.toarray())


def test_stored_zeros_are_not_edges():
    couplings = sparse.coo_array(([0.0, 0.4, 0.4], ([0, 0, 1], [0, 1, 0])))
    assert IsingModel.from_parameters([0, 0], couplings).couplings_.nnz == 2


def test_labelled_parameters_name_the_variables():
    couplings = pd.DataFrame([[0, 0.1 + 0.2], [0.3, 0]], ["b", "a"], ["b", "a"])
    assert IsingModel.from_parameters((0, 0), couplings).names_ == ["b", "a"]
    with pytest.raises(ValueError, match="same labels"):
        IsingModel.from_parameters(pd.Series({"a": 0, "b": 1}), couplings)


@pytest.mark.parametrize(
    ("fields", "couplings", "cause"),
    [
        ([0, 0], [[0, 1], [0, 0]], "symmetric"),
        ([0, 0], np.eye(2), "diagonal"),
        ([0, np.nan], np.zeros((2, 2)), "finite"),
        ([0, 0, 0], np.zeros((2, 2)), "shape"),
    ],
)
def test_bad_parameters_make_no_model(fields, couplings, cause):
    with pytest.raises(ValueError, match=cause):
        IsingModel.from_parameters(fields, couplings)
