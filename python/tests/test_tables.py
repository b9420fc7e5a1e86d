"""Every way of holding one table gives the same cells."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from spinfit import IsingModel, _tables


def cells(X, **coding):
    """The table as it was read. With no edges and no fields, a missing cell is 0.5."""
    size = np.shape(X)[1]
    model = IsingModel.from_parameters(np.zeros(size), np.zeros((size, size)))
    return model.set_params(**coding).impute(X)


def words(floats, no, yes, gap):
    return np.where(np.isnan(floats), gap, np.where(floats == 1, yes, no))


def mixed_frame(floats):
    frame = pd.DataFrame(floats, columns=list("abcdef"))
    frame["a"] = frame["a"].astype("Int8")
    frame["b"] = frame["b"].astype("boolean")
    frame["c"] = frame["c"].map({0: "No", 1: "Yes"})
    frame["d"] = pd.Categorical(frame["d"], categories=[7.0, 1.0, 0.0])
    frame["e"] = frame["e"].astype("Sparse[float32]")
    return frame


COMPLETE = {
    "bool": lambda x: x,
    "uint8 of 1/2": lambda x: x.astype(np.uint8) + 1,
    "int8 of -1/1": lambda x: 2 * x.astype(np.int8) - 1,
    "big-endian": lambda x: x.astype(">i4"),
    "long double": lambda x: x.astype(np.longdouble),
    "lists": lambda x: x.astype(int).tolist(),
    "bytes": lambda x: np.where(x, b"y", b"n"),
    "frame": lambda x: pd.DataFrame(x.astype(int)),
    "frame of bool and int": lambda x: pd.DataFrame(x).astype({2: int}),
    "csr of bool": sparse.csr_matrix,
    "lil": lambda x: sparse.lil_array(x.astype(np.uint16)),
}
WITH_GAPS = {
    "float16": lambda x: x.astype(np.float16),
    "by columns": np.asfortranarray,
    "strided": lambda x: np.repeat(x[::-1], 2, axis=1)[::-1, ::2],
    "masked": lambda x: np.ma.array(np.nan_to_num(x, nan=1).astype(int), mask=np.isnan(x)),
    "masked bool": lambda x: np.ma.array(x != 0, mask=np.isnan(x)),
    "None": lambda x: words(x, 0, 1, None),
    "NA": lambda x: pd.DataFrame(x).astype("boolean").to_numpy(),
    "text": lambda x: words(x, "no", "YES", "?"),
    "mixed frame": mixed_frame,
    "polars": lambda x: pl.DataFrame(x, nan_to_null=True).cast(pl.Int8),
    "csc": sparse.csc_array,
    "coo": sparse.coo_matrix,
}


@pytest.fixture(autouse=True)
def _several_chunks(monkeypatch):
    monkeypatch.setattr(_tables, "_CHUNK_CELLS", 1000)


@pytest.mark.parametrize("form", COMPLETE)
def test_a_complete_table(form, rows):
    X = COMPLETE[form](rows)
    np.testing.assert_array_equal(cells(X), rows)


@pytest.mark.parametrize("form", WITH_GAPS)
def test_a_table_with_missing_cells(form, rows):
    floats = np.where(np.random.default_rng(2).random(rows.shape) < 0.1, np.nan, rows)
    np.testing.assert_array_equal(cells(WITH_GAPS[form](floats)), np.nan_to_num(floats, nan=0.5))


def test_stated_codings():
    likert = np.array([[1, 3, 5], [-9, 2, 4]])
    assert cells(likert, threshold=3, missing=-9).tolist() == [[0, 1, 1], [0.5, 0, 1]]
    assert cells(likert, one=[1, 2], zero=range(3, 6), missing=[-9])[1].tolist() == [0.5, 1, 0]
    assert cells([["agree", "None"]], one="Agree").tolist() == [[1, 0]]


def test_booleans_are_spins_whatever_the_coding(rows, tmp_path):
    model = IsingModel(0.05, threshold=3).fit(np.where(rows, 4, 2))
    model.save(tmp_path / "model.json")
    for each in (model, IsingModel.load(tmp_path / "model.json")):
        assert each.score(rows) == each.score(np.where(rows, 3, 1)) == model.score(rows)
        with pytest.warns(UserWarning, match="no cell is .1 .* pass booleans"):
            each.score(rows.astype(int))
    gappy = pd.DataFrame(rows).mask(np.eye(*rows.shape, dtype=bool))
    gappy[5] = np.nan
    assert model.score(gappy) == model.score(4 * gappy.astype(float))
    frame = pd.DataFrame({"smokes": [True, False], "pain": [1, 4]})
    for X in (frame, frame.to_numpy(), pl.DataFrame(frame.to_dict("list"))):
        assert cells(X, threshold=3).tolist() == [[1, 0], [0, 1]]
    with pytest.raises(ValueError, match="~X"):
        IsingModel(one=False).fit(rows)


@pytest.mark.parametrize(
    "coding", [{"threshold": 3, "missing": 9}, {"one": [1, 2], "zero": [4, 5], "missing": 9}]
)
def test_a_loaded_model_keeps_the_coding(coding, rows, tmp_path):
    X = np.where(rows, 4, 2) + np.arange(6) % 2 * np.where(rows, 1, -1)
    X[::7, 0] = 9
    model = IsingModel(0.05, **coding).fit(X)
    model.save(tmp_path / "model.json")
    loaded = IsingModel.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.impute(X), model.impute(X))
    np.testing.assert_array_equal(loaded.fit(X).fields_, model.fields_)


def test_numbered_columns_are_found_by_number_and_results_keep_their_order(rows):
    frame = pd.DataFrame(rows)
    backwards = frame.iloc[:, ::-1]
    for fitted in (frame, backwards):
        model = IsingModel(0.05).fit(fitted)
        assert model.score(frame) == model.score(backwards) == model.score(fitted.to_numpy())
        np.testing.assert_array_equal(model.impute(backwards), backwards)
        np.testing.assert_array_equal(model.impute(frame), frame)


def test_ids_are_not_taken_for_a_variable(rows):
    with pytest.raises(ValueError, match="'index' holds ids"):
        IsingModel(threshold=3).fit(pd.DataFrame(4 * rows).reset_index())


def test_repeated_sparse_entries_are_summed_without_changing_the_matrix():
    matrix = sparse.csr_array(([1, 1, 1], [0, 0, 1], [0, 3]), shape=(1, 2))
    assert cells(matrix, threshold=2).tolist() == [[1, 0]]
    assert matrix.nnz == 3


def test_columns_are_found_by_name(small, rows):
    frame = pd.DataFrame(rows, columns=small.names_)
    assert small.score(frame[list("fedcba")]) == small.score(rows)
    with pytest.warns(UserWarning, match="no variable for them: .'age'") as caught:
        assert small.score(frame.assign(age=40)) == small.score(rows)
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match='no column for "f"'):
        small.score(frame.drop(columns="f"))


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([0, 1], r"shape \(2,\)"),
        (np.zeros((2, 2, 2)), "reshape"),
        (np.zeros((0, 3)), "no rows"),
        (np.zeros((3, 0)), "no variables"),
        (pd.DataFrame(), "no rows"),
        ([[0, 1], [1, 5]], r'row 2, column 2 \(counting from 1\).*"5".*`threshold`'),
        ([[0, 1], [1, np.inf]], "inf"),
        ([[0, 1j]], "real numbers"),
        (sparse.csr_array([[0, 1j]]), "real numbers"),
        (np.full((2, 2), np.nan), "every cell"),
        (pd.DataFrame({"a": [0, 1], "a --tol": ["M", "F"]}), r'"a --tol": "M".*DataFrame\.drop'),
        (pd.DataFrame([[0, 1]], columns=["a", "a"]), 'two variables are named "a"'),
        (np.broadcast_to(np.uint8(0), (2, 2_000_000)), r"limit.*X\.T"),
        (sparse.coo_array((2_000_000_000, 1_000_000)), "memory"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(X, cause):
    with pytest.raises(ValueError, match=cause):
        IsingModel().fit(X)


def test_a_path_is_not_a_table(symptoms_csv):
    with pytest.raises(TypeError, match="read the file first"):
        IsingModel().fit(symptoms_csv)
