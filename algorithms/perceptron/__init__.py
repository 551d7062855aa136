"""The perceptron, in its primal and dual forms."""
