"""Mixture models, fitted by EM."""

from algorithms.mixture.bernoulli_mixture import BernoulliMixture
from algorithms.mixture.gaussian_mixture import GaussianMixture

__all__ = ["BernoulliMixture", "GaussianMixture"]
