"""A naive Bayes model in the user's names. Each list of figures has an entry for each class."""

import numpy as np

from algorithms.core.arrays import Array, Json
from algorithms.core.names import Feature, Names
from algorithms.naive_bayes.joint import Joint
from algorithms.naive_bayes.kernels import BERNOULLI, CATEGORICAL, GAUSSIAN
from algorithms.naive_bayes.layout import KINDS

_FEATURES_SHOWN, _VALUES_SHOWN = 200, 100


def describe_joint(joint: Joint, importances: Array, names: Names) -> Json:
    """The prior, and the distributions of the most informative features, the most first."""
    shown = np.argsort(-importances, kind="stable")[:_FEATURES_SHOWN]
    return {
        "prior": np.exp(joint.log_prior).tolist(),
        "features": {
            names.features[column].name: {"kind": KINDS[joint.layout.kinds[column]]}
            | _distribution(joint, column, names.features[column])
            for column in shown
        },
        "features_left_out": importances.size - shown.size,
    }


def _distribution(joint: Joint, column: int, feature: Feature) -> Json:
    kind, place, _ = joint.layout.plan[column]
    if kind == GAUSSIAN:
        return {
            "mean": (joint.means[:, place] * feature.scale + feature.offset).tolist(),
            "variance": (joint.variances[:, place] * feature.scale**2).tolist(),
        }
    if kind != CATEGORICAL:
        return {"probability": np.exp(joint.log_p[:, place + (kind == BERNOULLI)]).tolist()}
    slots = joint.layout.level_slots(column)
    levels, p = joint.layout.levels[slots], np.exp(joint.log_p[:, slots])
    shown = np.sort(np.argsort(-p.max(axis=0), kind="stable")[:_VALUES_SHOWN])
    return {
        "values": [
            {"value": feature.value(levels[level]), "probability": p[:, level].tolist()}
            for level in shown
        ],
        "values_left_out": levels.size - shown.size,
    }
