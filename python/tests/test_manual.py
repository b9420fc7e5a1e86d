"""Runs the Python in the manual. A page's blocks share one folder and one namespace."""

import itertools
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from scipy.special import log_softmax

from spinfit import IsingModel

ROOT = Path(__file__).parents[2]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks(page)]


@pytest.fixture
def _files_that_the_manual_names(command, symptoms_csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").mkdir()
    shutil.copy(symptoms_csv, "examples")
    truth = symptoms_csv.with_suffix(".json")
    command("export", truth, "-o", "network.graphml")
    spikes = IsingModel.load(truth).sample(2000, random_state=0).reshape(10, 200, 24)
    scipy.io.savemat("raster.mat", {"spikes": spikes.transpose(0, 2, 1).astype(np.uint8)})


@pytest.mark.usefixtures("_files_that_the_manual_names")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), namespace)
    for model in namespace.values():
        if isinstance(model, IsingModel) and getattr(model, "engine_", ""):
            assert model.converged_


def test_the_recipes_for_other_conventions_keep_the_distribution():
    namespace = {}
    for block in blocks(ROOT / "docs" / "conventions.md"):
        exec(block, namespace)
    rng, states = np.random.default_rng(0), np.array(list(itertools.product([0, 1], repeat=4)))

    thresholds, upper = rng.normal(size=4), np.triu(rng.normal(size=(4, 4)), 1)
    model = namespace["from_isingfit"](thresholds, upper + upper.T)
    expected = log_softmax(((thresholds + states @ upper) * states).sum(axis=1))
    np.testing.assert_allclose(model.score_samples(states), expected)

    bias, upper = rng.normal(size=8), rng.normal(size=(8, 8)) * np.kron(upper != 0, np.ones((2, 2)))
    model = namespace["from_adabmdca"](bias.reshape(4, 2), (upper + upper.T).reshape(4, 2, 4, 2))
    one_hot = np.eye(2)[states].reshape(16, 8)
    expected = log_softmax(((bias + one_hot @ upper) * one_hot).sum(axis=1))
    np.testing.assert_allclose(model.score_samples(states), expected)
