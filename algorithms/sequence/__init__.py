"""Sequence tagging: the hidden Markov model and the conditional random field, on one lattice."""
