"""For one seed, Python and the command give the same results, and share the model file."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from spinfit import IsingModel


@pytest.mark.parametrize(
    ("parameters", "flags"),
    [
        ({}, ""),
        ({"lam": 0.05, "random_state": 7}, "--lambda 0.05 --seed 7"),
        ({"select": "cv", "folds": 3, "blocks": True}, "--select cv --folds 3 --blocks"),
        (
            {"lam": 0.1, "standardize": True, "ridge": 0.01},
            "--lambda 0.1 --standardize --ridge .01",
        ),
        (
            {"lam": 0.05, "refit": True, "gamma": 0, "tol": 1},
            "--lambda .05 --refit --gamma 0 --tol 1",
        ),
        ({"lam": 0.05, "method": "pseudolikelihood"}, "--lambda 0.05 --method pseudolikelihood"),
    ],
)
def test_the_model_file_is_the_same(parameters, flags, command, symptoms, symptoms_csv, tmp_path):
    theirs, ours = tmp_path / "theirs.json", tmp_path / "ours.json"
    command("fit", symptoms_csv, "-o", theirs, *flags.split())
    loaded = IsingModel.load(theirs)
    for model in (IsingModel(**parameters).fit(symptoms), loaded, clone(loaded).fit(symptoms)):
        model.save(ours)
        assert ours.read_text() == theirs.read_text()


def test_other_results_are_the_same(command, symptoms, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    symptoms = symptoms.mask(np.random.default_rng(6).random(symptoms.shape) < 0.05)
    symptoms.to_csv("data.csv", index=False)
    model = IsingModel(0.05).fit(symptoms)
    model.save("model.json")

    def table(*arguments):
        command(*arguments, "-o", "out.csv")
        exact = ["log_probability", "probability", "estimate", "frequency", "mean", "low", "high"]
        return pd.read_csv("out.csv", converters=dict.fromkeys(exact, float))

    drawn = table("sample", "model.json", "-n", 100, "--seed", 3)
    np.testing.assert_array_equal(model.sample(100, random_state=3), drawn)
    scores = table("score", "model.json", "data.csv")
    np.testing.assert_array_equal(model.score_samples(symptoms), scores.log_probability)
    predictions = table("predict", "model.json", "data.csv")
    np.testing.assert_array_equal(model.impute(symptoms)[symptoms.isna()], predictions.probability)
    stability = table("bootstrap", "data.csv", "--lambda", 0.05, "-n", 6).query("kind == 'edge'")
    edges = pd.DataFrame(model.bootstrap(symptoms, 6).edges).drop(columns=["i", "j"])
    assert edges.to_dict("list") == stability.drop(columns="kind").to_dict("list")

    command("report", "model.json", "data.csv", "-o", "theirs.html")
    loaded = IsingModel.load("model.json")
    loaded.report(symptoms, "ours.html")
    pages = [(tmp_path / name).read_text("utf-8") for name in ("theirs.html", "ours.html")]
    assert pages == [loaded.report(symptoms)] * 2


def test_files_that_cannot_be_used_raise_the_usual_errors(small, rows, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        IsingModel.load(tmp_path / "absent.json")
    with pytest.raises(FileNotFoundError):
        small.report(rows, tmp_path / "absent" / "report.html")
    with pytest.raises(IsADirectoryError):
        small.save(tmp_path)
    (tmp_path / "bad.json").write_text("{}")
    with pytest.raises(ValueError, match="not a model file"):
        IsingModel.load(tmp_path / "bad.json")
