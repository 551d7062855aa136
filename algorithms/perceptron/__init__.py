"""The perceptron, in its primal and dual forms."""

from algorithms.perceptron.perceptron import Perceptron

__all__ = ["Perceptron"]
