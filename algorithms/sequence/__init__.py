"""Sequence tagging: the hidden Markov model and the conditional random field, on one lattice."""

from algorithms.sequence.crf.estimator import CRF

__all__ = ["CRF"]
