"""AdaBoost."""

from algorithms.adaboost.adaboost import AdaBoostClassifier

__all__ = ["AdaBoostClassifier"]
