"""Decision trees, and the flat form of fitted trees that the boosting methods share."""

from algorithms.trees.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
