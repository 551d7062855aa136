"""Support vector machines."""

from algorithms.svm.classifier import SVC

__all__ = ["SVC"]
