"""A fitted encoder and estimator together: what a model is, apart from its place in the registry."""
