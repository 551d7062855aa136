"""Put a tree into the user's terms: as nested nodes, as rules, and as the path that a row took."""

import heapq
import sys
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from algorithms.core.arrays import Json, Matrix
from algorithms.core.names import Feature, Names
from algorithms.trees.forest import LEAF, Forest

#: What a node's value means, such as {"prediction": "yes"}.
Meaning = Callable[[int], Json]

_MOST_CATEGORIES = 50
#: JSON parsers refuse much deeper nesting.
_DEEPEST = 40


def _category(feature: Feature, code: float) -> Any:
    is_named = feature.kind != "category" or 0 <= code < len(feature.categories)
    return feature.value(code) if is_named else code


def _test(forest: Forest, node: int, branch: int, feature: Feature) -> tuple[Json, str]:
    """What a present cell must be to take the branch; the text is None if none can."""
    codes, branches = forest.listed(node)
    if codes.size:
        own = codes[branches == branch]
        values = [_category(feature, code) for code in own[:_MOST_CATEGORIES].tolist()]
        test: Json = {"operator": "in", "values": values}
        words = [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values]
        if own.size > len(values):
            test["values_left_out"] = own.size - len(values)
            words.append(f"and {own.size - len(values)} more")
        if len(words) > 1:
            return test, f"in {{{', '.join(words)}}}"
        return test, f"= {words[0]}" if words else "is missing or any other"
    threshold = float(forest.threshold[node])
    if threshold == sys.float_info.max:
        state = "missing" if branch else "present"
        return {"operator": state}, f"is {state}"
    operator, limit = ">" if branch else "<=", threshold * feature.scale + feature.offset
    return {"operator": operator, "threshold": limit}, f"{operator} {limit:.15g}"


def condition(forest: Forest, node: int, branch: int, names: Names) -> Json:
    """When a row takes this branch. The `default` one also takes missing and unlisted cells."""
    feature = names.features[forest.feature[node]]
    test, text = _test(forest, node, branch, feature)
    return {
        "feature": feature.name,
        **test,
        "default": bool(branch == forest.fallback[node]),
        "text": f"{feature.name} {text}",
    }


def nested_tree(forest: Forest, root: int, names: Names, budget: int, meaning: Meaning) -> Json:
    """The tree as nodes with `children`, opened from the heaviest on until `budget` are shown.

    Each node has its `weight`, its `meaning`, and unless it is the root, the `condition` that leads
    to it. One with children has its `feature`, and `branches_left_out` if not all are shown.
    """
    top = {"weight": float(forest.cover[root]), **meaning(root)}
    waiting, room = [(0.0, root, 0, top)], budget - 1
    while waiting:
        _, node, depth, shown = heapq.heappop(waiting)
        if forest.feature[node] == LEAF:
            continue
        first, n_children = int(forest.child[node]), int(forest.n_children[node])
        n_shown = min(n_children, _MOST_CATEGORIES)
        n_shown = n_shown if n_shown <= room and depth < _DEEPEST else 0
        room -= n_shown
        shown["feature"] = names.features[forest.feature[node]].name
        if n_shown < n_children:
            shown["branches_left_out"] = n_children - n_shown
        heaviest = np.argsort(-forest.cover[first : first + n_children], kind="stable")[:n_shown]
        shown["children"] = children = []
        for branch in sorted(heaviest.tolist()):
            weight, test = (
                float(forest.cover[first + branch]),
                condition(forest, node, branch, names),
            )
            children.append({"condition": test, "weight": weight, **meaning(first + branch)})
            heapq.heappush(waiting, (-weight, first + branch, depth + 1, children[-1]))
    return top


def rules(node: Json, conditions: tuple[str, ...] = ()) -> Iterator[Json]:
    """One rule for each leaf that a `nested_tree` shows."""
    if "children" not in node:
        yield {"if": list(conditions)} | {key: node[key] for key in node if key != "condition"}
    for child in node.get("children", ()):
        yield from rules(child, (*conditions, child["condition"]["text"]))


def paths(tree: Forest, X: Matrix, names: Names, meaning: Meaning) -> list[Json]:
    """For each row, the conditions that it met with its own value at each, and the leaf reached."""

    @cache
    def step(node: int, child: int) -> tuple[int, Json]:
        return int(tree.feature[node]), condition(tree, node, child - tree.child[node], names)

    @cache
    def route(leaf: int) -> tuple[list[tuple[int, Json]], Json]:
        steps = [step(*link) for link in pairwise(tree.path(leaf))]
        return steps, {"weight": float(tree.cover[leaf]), **meaning(leaf)}

    explanations = []
    for index, leaf in enumerate(tree.leaves(X)[:, 0].tolist()):
        steps, reached = route(leaf)
        cells = names.row(X, index)
        path = [
            test | {"value": cells.get(test["feature"], names.features[column].value(0.0))}
            for column, test in steps
        ]
        explanations.append({"path": path, "leaf": reached})
    return explanations
