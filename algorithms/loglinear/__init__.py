"""Log-linear classifiers: logistic regression and the maximum-entropy model."""

from algorithms.loglinear.logistic import LogisticRegression

__all__ = ["LogisticRegression"]
