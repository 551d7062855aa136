"""Naive Bayes, with features of mixed kinds."""

from algorithms.naive_bayes.estimator import NaiveBayes

__all__ = ["NaiveBayes"]
