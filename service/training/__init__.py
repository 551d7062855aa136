"""Training: specs, their checks against a dataset, validation and search."""
