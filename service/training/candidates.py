"""The parameters that a search tries."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from service.datasets.dataset import Column
from service.errors import Invalid
from service.pipelines.base import Recipe
from service.training.plan import checked
from service.training.spec import METHODS, SPECS, Range, Search
from service.web.validation import unknown

Space = Mapping[str, Sequence[Any] | Range]

_LARGEST_GRID = 1000
#: Draws that may repeat an earlier one, for each that is wanted, before a space counts as spent.
_PATIENCE = 20


def _draw(values: Sequence[Any] | Range, rng: random.Random) -> Any:
    if not isinstance(values, Range):
        return rng.choice(values)
    low, high = values.low, values.high
    if values.log:
        drawn = math.exp(rng.uniform(math.log(low), math.log(high)))
    else:
        drawn = rng.uniform(low, high)
    whole = isinstance(low, int) and isinstance(high, int)
    return round(drawn) if whole else min(max(float(f"{drawn:.4g}"), low), high)


def own_space(recipe: Recipe) -> Space:
    """The method's `search_space`, less what the task does not have."""
    known = recipe.estimator().get_params(deep=False)
    return {
        name: values
        for name, values in METHODS[recipe.method].search_space.items()
        if name in known
    }


def searched(recipe: Recipe, search: Search, columns: dict[str, Column]) -> list[Recipe]:
    """The candidates of a grid or random search. A wrong value in the spec is refused."""
    unset = {name: v for name, v in own_space(recipe).items() if name not in recipe.params}
    space: Space = search.params or unset
    known = [name for name in SPECS[recipe.method].model_fields if name != "type"]
    for name in space.keys() - known:
        raise Invalid(f"'search': {unknown(f'parameter of {recipe.method}', name, known)}")
    if not space:
        raise Invalid(f"'search' has nothing to try: give it 'params' from {known}.")
    lists = [values for values in space.values() if not isinstance(values, Range)]
    gridded = len(lists) == len(space)
    if search.strategy == "grid" and not gridded:
        raise Invalid("'search': a grid needs a list of values for each parameter, not a range.")
    if search.strategy == "grid" or (search.strategy is None and search.params and gridded):
        if (size := math.prod(map(len, lists))) > _LARGEST_GRID:
            raise Invalid(
                f"'search': the grid has {size:,} points, and the limit is {_LARGEST_GRID:,}. "
                'Set "strategy": "random".'
            )
        points = list(itertools.product(*lists))
    else:
        rng = random.Random(recipe.seed)
        draws = (
            tuple(_draw(v, rng) for v in space.values()) for _ in range(search.trials * _PATIENCE)
        )
        points = list({repr(point): point for point in draws}.values())[: search.trials]
    recipes = [
        replace(recipe, params=recipe.params | dict(zip(space, p, strict=True))) for p in points
    ]
    if search.params:
        return [checked(candidate, columns) for candidate in recipes]
    return [recipe, *filter(_works, recipes)]


def _works(recipe: Recipe) -> bool:
    try:
        recipe.estimator().check_params()
    except ValueError:
        return False
    return True


def neighbours(recipe: Recipe, rng: random.Random) -> Iterator[Recipe]:
    """Recipes that differ from this one in one or two parameters; some may repeat."""
    space = own_space(recipe)
    for _ in range(_PATIENCE if space else 0):
        changed = rng.sample(list(space), min(rng.choice((1, 2)), len(space)))
        moved = replace(recipe, params=recipe.params | {n: _draw(space[n], rng) for n in changed})
        if _works(moved):
            yield moved
