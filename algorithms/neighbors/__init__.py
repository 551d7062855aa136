"""k-nearest neighbours, and the exact searches behind them."""

from algorithms.neighbors.estimators import KNeighborsClassifier, KNeighborsRegressor
from algorithms.neighbors.kdtree import KDTree

__all__ = ["KDTree", "KNeighborsClassifier", "KNeighborsRegressor"]
