"""A fitted encoder and estimator together: a model, apart from its place in the registry."""
