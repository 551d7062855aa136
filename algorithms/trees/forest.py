"""The one form of fitted trees, for a deep decision tree and for thousands of boosted ones alike.

The nodes lie in flat arrays, tree after tree. A node's children stand side by side, somewhere after
it, and a row goes to `child[node] + branch`:

- at a split on a number, branch 0 takes cells up to the threshold, and branch 1 the rest;
- at a split on categories, the node lists codes with the branch of each, which gives both subsets
  (two branches) and a branch for each value;
- a missing cell, or a code that is not listed, takes the node's fallback branch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np

from algorithms.core.arrays import Array, Json, Matrix, plain
from algorithms.core.saved import Saved, require
from algorithms.core.threads import run_blocks
from algorithms.trees.forest_kernels import (
    SWEEP_NODES,
    SWEEP_ROWS,
    Chains,
    Nodes,
    Rows,
    link_chains,
    skim,
    sweep,
    walk,
)

#: The `feature` of a node that has no children.
LEAF = -1

_REAL_FIELDS = ("threshold", "value", "cover", "codes")
_NO_INDICES = np.empty(0, np.int32)
_NO_LEAVES = np.empty((0, 0), np.int32)
_NO_TOTALS = np.empty((0, 0))
_WALKS_FOR_A_THREAD = 1 << 14
#: A sweep beats a walk up to about so many splits and listed codes in a tree, and tested features.
_SWEEP_TESTS, _SWEEP_FEATURES = 400, 1 << 14


@dataclass(kw_only=True, eq=False)
class Forest:
    """Trees over `n_features` columns. Do not change one: make another by `dataclasses.replace`."""

    n_features: int
    #: (nodes,): the column that a node tests, or `LEAF`. A leaf's next three entries are ignored.
    feature: Array
    #: (nodes,): finite; ignored at a split on categories.
    threshold: Array
    #: (nodes,): the first child.
    child: Array
    #: (nodes,): the branch for missing cells and unlisted codes.
    fallback: Array
    #: (nodes, width): what the node says of a row that ends there.
    value: Array
    #: (nodes,): the weight of the training rows that reached the node.
    cover: Array
    #: (nodes + 1,): a split on categories owns `codes[edges[node]:edges[node + 1]]`, which ascend,
    #: and the same part of `branches`. Other nodes own none.
    edges: Array = field(default_factory=lambda: _NO_INDICES)
    codes: Array = field(default_factory=lambda: np.empty(0))
    branches: Array = field(default_factory=lambda: _NO_INDICES)
    #: (trees,): each tree's first node.
    roots: Array = field(default_factory=lambda: np.zeros(1, np.int32))
    #: (trees,): the first of the `width` outputs that each tree adds to; 0 unless given.
    output: Array = field(default_factory=lambda: _NO_INDICES)

    def __post_init__(self) -> None:
        if not len(self.edges):
            self.edges = np.zeros(len(self.feature) + 1, np.int32)
        if not len(self.output):
            self.output = np.zeros(len(self.roots), np.int32)
        for name, values in self._arrays().items():
            setattr(self, name, plain(values, np.float64 if name in _REAL_FIELDS else np.int32))

    @classmethod
    def join(cls, forests: Sequence["Forest"]) -> "Forest":
        """All the trees of these forests, in order."""
        arrays = [forest._arrays() for forest in forests]
        n_nodes = n_codes = 0
        for own, forest in zip(arrays, forests, strict=True):
            own["child"], own["roots"] = forest.child + n_nodes, forest.roots + n_nodes
            own["edges"] = forest.edges[:-1] + n_codes
            n_nodes, n_codes = n_nodes + forest.feature.size, n_codes + forest.codes.size
        joined = {name: np.concatenate([own[name] for own in arrays]) for name in arrays[0]}
        joined["edges"] = np.append(joined["edges"], n_codes)
        return cls(n_features=forests[0].n_features, **joined)

    def leaves(self, X: Matrix) -> Array:
        """(rows, trees): the node at which each row ends in each tree."""
        leaves = np.empty((X.shape[0], self.roots.size), np.int32)
        self._walk(X, leaves, _NO_TOTALS)
        return leaves

    def sums(self, X: Matrix, base: Array) -> Array:
        """(rows, outputs): `base` (outputs,) plus the values of each row's leaves, tree by tree."""
        totals = np.empty((X.shape[0], base.size))
        totals[:] = base
        if X.shape[0] >= SWEEP_ROWS // 2 and self._suits_sweep:
            self._sweep(X, totals)
        else:
            self._walk(X, _NO_LEAVES, totals)
        return totals

    def path(self, node: int) -> list[int]:
        """The nodes from the root down to this one."""
        nodes = [int(node)]
        while (above := int(self.parent[nodes[-1]])) >= 0:
            nodes.append(above)
        return nodes[::-1]

    def listed(self, node: int) -> tuple[Array, Array]:
        """The codes that a node lists and their branches; empty unless it splits on categories."""
        own = slice(self.edges[node], self.edges[node + 1])
        return self.codes[own], self.branches[own]

    @cached_property
    def n_children(self) -> Array:
        """(nodes,): 0 at a leaf, and at least 2 elsewhere."""
        last = np.maximum(self.fallback, 1)
        np.maximum.at(last, np.repeat(np.arange(last.size), np.diff(self.edges)), self.branches)
        return np.where(self.feature == LEAF, 0, last + 1).astype(np.int32)

    @cached_property
    def parent(self) -> Array:
        """(nodes,): -1 at a root."""
        parents, children = self._links()
        parent = np.full(self.feature.size, -1, np.int32)
        parent[children] = parents
        return parent

    def save(self) -> Json:
        is_leaf = self.feature == LEAF
        return self._arrays() | {
            "threshold": np.where(is_leaf | (np.diff(self.edges) > 0), 0.0, self.threshold),
            "child": np.where(is_leaf, 0, self.child),
            "fallback": np.where(is_leaf, 0, self.fallback),
        }

    @classmethod
    def restore(cls, saved: Saved, n_features: int, n_outputs: int) -> "Forest":
        """Take back what `save` gave, checking that it is a forest which no walk can leave."""
        feature = saved.indices("feature", (None,), n_features, start=LEAF)
        n = feature.size
        value, codes = saved.array("value", (n, None)), saved.array("codes", (None,))
        require(1 <= value.shape[1] <= n_outputs, "'value' does not fit the model's outputs")
        roots = saved.indices("roots", (None,), n)
        forest = cls(
            n_features=n_features,
            feature=feature,
            threshold=saved.array("threshold", (n,)),
            child=saved.indices("child", (n,), n),
            fallback=saved.indices("fallback", (n,), n),
            value=value,
            cover=saved.array("cover", (n,)),
            edges=saved.offsets("edges", n, codes.size, np.int32),
            codes=codes,
            branches=saved.indices("branches", codes.shape, n),
            roots=roots,
            output=saved.indices("output", roots.shape, n_outputs - value.shape[1] + 1),
        )
        require(roots.size and forest.cover.min() >= 0, "a forest needs a tree, and covers from 0")
        require(forest.n_children.sum() + roots.size == n, "the nodes do not make up the trees")
        parents, children = forest._links()
        each_once = np.array_equal(np.sort(np.concatenate([roots, children])), np.arange(n))
        require(each_once and (children > parents).all(), "the nodes are not linked as trees")
        trees = roots.searchsorted(np.stack([parents, children]), side="right")
        require((np.diff(roots) > 0).all() and (trees[0] == trees[1]).all(), "the trees overlap")
        return forest

    def _arrays(self) -> dict[str, Array]:
        return {each.name: getattr(self, each.name) for each in fields(self)[1:]}

    def _links(self) -> tuple[Array, Array]:
        """The two ends of every branch."""
        counts = self.n_children
        parents = np.repeat(np.arange(counts.size), counts)
        return parents, np.arange(parents.size) + (self.child - counts.cumsum() + counts)[parents]

    def _walk(self, X: Matrix, leaves: Array, totals: Array) -> None:
        grain = _WALKS_FOR_A_THREAD // self.roots.size + 1
        rows, nodes = self.kernel_inputs(X)
        ends = self.value, self.output, leaves, totals
        if isinstance(X, np.ndarray):
            run_blocks(walk, X.shape[0], rows, nodes, ends, grain=grain)
        else:
            run_blocks(skim, X.shape[0], rows, nodes, self._chains, ends, grain=grain // 8)

    def _sweep(self, X: Matrix, totals: Array) -> None:
        # Spreading a sparse row costs about as much as some tens of trees.
        cost = self.roots.size + (0 if isinstance(X, np.ndarray) else 32)
        grain = 8 * _WALKS_FOR_A_THREAD // cost + SWEEP_ROWS
        trees = (self._sparse_nodes, self.tested, self.value, self.output)
        run_blocks(sweep, X.shape[0], self.kernel_inputs(X)[0], *trees, totals, grain=grain)

    @cached_property
    def _suits_sweep(self) -> bool:
        tests = self.feature.size // 2 + self.codes.size
        small = np.diff(self._dense_nodes.roots).max() <= SWEEP_NODES
        narrow = self.tested.size <= _SWEEP_FEATURES
        return bool(small and narrow and tests <= _SWEEP_TESTS * self.roots.size)

    def kernel_inputs(self, X: Matrix) -> tuple[Rows, Nodes]:
        """A matrix and these trees, as the kernels take them."""
        if isinstance(X, np.ndarray):
            rows = Rows(X.reshape(-1), _NO_INDICES, _NO_INDICES, _NO_INDICES, X.shape[1])
            return rows, self._dense_nodes
        rows = Rows(X.data, X.indices, X.indptr, self._places, self.tested.size + 1)
        return rows, self._sparse_nodes

    @cached_property
    def tested(self) -> Array:
        """The features that some node tests, ascending."""
        return np.unique(self.feature[self.feature != LEAF])

    @cached_property
    def _places(self) -> Array:
        places = np.zeros(self.n_features, np.int32)
        places[self.tested] = np.arange(1, self.tested.size + 1)
        return places

    @cached_property
    def _dense_nodes(self) -> Nodes:
        # Unsigned indices spare the kernels Numba's test for negative ones.
        return Nodes(
            np.maximum(self.feature, 0).astype(np.uint32),
            np.where(np.diff(self.edges) > 0, np.nan, self.threshold),
            np.where(self.feature == LEAF, 0, self.child).astype(np.uint32),
            self.fallback,
            self.edges,
            self.codes,
            self.branches,
            np.append(self.roots, np.int32(self.feature.size)),
        )

    @cached_property
    def _chains(self) -> Chains:
        chains = Chains(*np.full((3, self.feature.size), -1, np.int32))
        link_chains(self._sparse_nodes, self.tested.size + 1, chains)
        return chains

    @cached_property
    def _sparse_nodes(self) -> Nodes:
        nodes = self._dense_nodes
        return nodes._replace(place=self._places[nodes.place].astype(np.uint32))
