"""Mixture models, fitted by EM."""

from algorithms.mixture.gaussian_mixture import GaussianMixture

__all__ = ["GaussianMixture"]
