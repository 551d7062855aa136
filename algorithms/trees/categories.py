"""Which columns a tree treats as categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from algorithms.core.arrays import Array, Json
from algorithms.core.names import Feature


def category_params(features: Sequence[Feature]) -> Json:
    """The `categorical_features` parameter that fits these features."""
    return {"categorical_features": [feature.kind == "category" for feature in features]}


def category_mask(categorical_features: Any, n_features: int) -> Array:
    """(features,) booleans from None, such a mask, or the positions of the columns."""
    mask = np.zeros(n_features, bool)
    if categorical_features is not None and len(categorical_features):
        try:
            mask[np.asarray(categorical_features)] = True
        except IndexError:
            raise ValueError(
                f"categorical_features must hold positions below {n_features}, "
                f"or {n_features} booleans."
            ) from None
    return mask
