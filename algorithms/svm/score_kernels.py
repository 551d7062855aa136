"""From the machines' margins to the classes' scores."""

import numpy as np

from algorithms.core.arrays import Array
from algorithms.core.jit import exact_kernel

#: In place of a class: all the others.
REST = -1


@exact_kernel
def worst_margins(margins: Array, sides: Array, scores: Array) -> None:
    """Fill `scores` (rows, classes) from `margins` (rows, machines)."""
    for row in range(len(margins)):
        for label in range(scores.shape[1]):
            scores[row, label] = np.inf
        for machine in range(len(sides)):
            positive, negative, margin = sides[machine, 0], sides[machine, 1], margins[row, machine]
            scores[row, positive] = min(scores[row, positive], margin)
            if negative != REST:
                scores[row, negative] = min(scores[row, negative], -margin)
