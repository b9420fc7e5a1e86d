import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spinfit import IsingModel

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def command():
    """Runs the `spinfit` command, which `cargo build` or `cargo test` has built."""
    binary = os.environ.get("SPINFIT_COMMAND", ROOT / "target" / "debug" / "spinfit")
    return lambda *arguments: subprocess.run([binary, *map(str, arguments), "--quiet"], check=True)


@pytest.fixture(scope="session")
def symptoms_csv():
    return ROOT / "examples" / "symptoms.csv"


@pytest.fixture
def symptoms(symptoms_csv):
    """A table with too many variables to enumerate."""
    return pd.read_csv(symptoms_csv)


@pytest.fixture(scope="session")
def small():
    """A model with few enough variables to enumerate."""
    rng = np.random.default_rng(0)
    upper = np.triu(rng.normal(0, 0.5, (6, 6)) * (rng.random((6, 6)) < 0.6), 1)
    return IsingModel.from_parameters(rng.normal(0, 0.3, 6), upper + upper.T, "abcdef")


@pytest.fixture
def rows(small):
    return small.sample(600, random_state=1)
