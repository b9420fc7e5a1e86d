"""Sparse Ising models by L1-penalised maximum likelihood, with a certificate of accuracy."""

from spinfit._core import __version__, devices
from spinfit._estimator import IsingModel
from spinfit._results import Certificate, Stability

__all__ = ["Certificate", "IsingModel", "Stability", "__version__", "devices"]
