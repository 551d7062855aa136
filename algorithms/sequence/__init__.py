"""Sequence tagging: the hidden Markov model and the conditional random field, on one lattice."""

from algorithms.sequence.crf.estimator import CRF
from algorithms.sequence.hmm.estimator import HMM

__all__ = ["CRF", "HMM"]
