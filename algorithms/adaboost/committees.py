"""The fitted members of AdaBoost, which vote with their weights α.

With two classes there is one score, Σ ±α, which is positive for the second class. With more, a
class's score is the sum of α over the members that vote for it.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.estimator import dump, load
from algorithms.core.names import Names
from algorithms.core.saved import DamagedState, Saved, require
from algorithms.core.tabular import Classifier
from algorithms.trees.forest import LEAF, Forest
from algorithms.trees.forest_shapley import shapley_values
from algorithms.trees.wording import nested_tree

_NODES_DESCRIBED = 31


def ballots(n_classes: int) -> Array:
    """(classes, scores): what a vote for each class adds to the scores, when α is 1."""
    return np.array([[-1.0], [1.0]]) if n_classes == 2 else np.eye(n_classes)


@dataclass(frozen=True)
class TreeCommittee:
    """Trees, joined into one forest whose leaves hold their votes."""

    forest: Forest

    @classmethod
    def of(cls, trees: list[Forest], alphas: Array, n_classes: int) -> Self:
        joined = Forest.join(trees)
        scale = np.repeat(alphas, [tree.feature.size for tree in trees])
        votes = ballots(n_classes)[joined.value.argmax(axis=1)] * scale[:, None]
        return cls(replace(joined, value=votes))

    def scores(self, X: Matrix) -> Array:
        return self.forest.sums(X, np.zeros(self.forest.value.shape[1]))

    def explain(self, X: Matrix, outputs: Array, names: Names) -> list[Json]:
        return names.contributions(*shapley_values(self.forest, X, outputs))

    def describe(self, member: int, names: Names) -> Json:
        def meaning(node: int) -> Json:
            vote = self.forest.value[node]
            return {
                "prediction": names.labels[vote.argmax() if vote.size > 1 else int(vote[0] > 0)]
            }

        root = int(self.forest.roots[member])
        return {"tree": nested_tree(self.forest, root, names, _NODES_DESCRIBED, meaning)}

    def importances(self, alphas: Array) -> Array:
        """A tree's α is shared among its splits, by the weight of the rows that each one parts."""
        forest = self.forest
        splits = np.flatnonzero(forest.feature != LEAF)
        tree, cover = forest.roots.searchsorted(splits, "right") - 1, forest.cover[splits]
        shares = alphas[tree] * cover / np.bincount(tree, cover, alphas.size)[tree]
        return np.bincount(forest.feature[splits], shares, forest.n_features)

    def save(self) -> Json:
        return {"forest": self.forest.save()}

    @classmethod
    def restore(cls, saved: Saved, n_members: int, n_features: int, n_classes: int) -> Self:
        width = ballots(n_classes).shape[1]
        forest = Forest.restore(saved.part("forest"), n_features, width)
        in_order = forest.roots.size == n_members and (np.diff(forest.roots) > 0).all()
        require(in_order and forest.value.shape[1] == width, "'forest' does not fit 'alphas'")
        require(forest.cover.min() > 0, "every node of a tree must have some weight")
        return cls(forest)


@dataclass(frozen=True)
class ClassifierCommittee:
    """Classifiers of any other kind, fitted to the positions of the classes."""

    members: list[Classifier]
    alphas: Array

    def _votes(self, X: Matrix) -> Array:
        """(members, rows)."""
        return np.array([member.answer(X).predictions for member in self.members])

    def scores(self, X: Matrix) -> Array:
        table = ballots(self.members[0].classes_.size)
        scores = np.zeros((X.shape[0], table.shape[1]))
        for alpha, member in zip(self.alphas, self.members, strict=True):
            scores += alpha * table[member.answer(X).predictions]
        return scores

    def explain(self, X: Matrix, outputs: Array, names: Names) -> list[Json]:
        """A vote is the sign of a sum, so the score adds up over members but not over features."""
        votes = self._votes(X).T
        added = ballots(len(names.labels))[votes, outputs[:, None]] * self.alphas
        return [
            {
                "votes": [
                    {"label": names.labels[vote], "contribution": part}
                    for vote, part in zip(said, parts, strict=True)
                ],
                "score": sum(parts),
            }
            for said, parts in zip(votes.tolist(), added.tolist(), strict=True)
        ]

    def describe(self, member: int, names: Names) -> Json:
        return {"parameters": self.members[member].describe(names)}

    def importances(self, alphas: Array) -> Array | None:
        total: Any = 0.0
        for alpha, member in zip(alphas, self.members, strict=True):
            if (own := member.importances()) is None:
                return None
            total = total + alpha * own / (own.sum() or 1.0)
        return np.asarray(total)

    def save(self) -> Json:
        return {"members": [dump(member) for member in self.members]}

    @classmethod
    def restore(cls, saved: Saved, alphas: Array, n_features: int, n_classes: int) -> Self:
        parts, members = saved.parts("members"), []
        require(len(parts) == alphas.size, "'members' does not fit 'alphas'")
        for part in parts:
            require(part.value("type", str) != "adaboost", "a member is itself AdaBoost")
            member = load(part)
            if not isinstance(member, Classifier):
                raise DamagedState("a member is not a classifier")
            fits = (member.n_features_in_, member.classes_.size) == (n_features, n_classes)
            require(fits, "a member has other features or classes than the model")
            members.append(member)
        return cls(members, alphas)
