"""Log-linear classifiers: logistic regression and the maximum-entropy model."""

from algorithms.loglinear.logistic import LogisticRegression
from algorithms.loglinear.maxent import MaxEnt

__all__ = ["LogisticRegression", "MaxEnt"]
