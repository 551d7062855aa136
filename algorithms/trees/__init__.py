"""Decision trees, and the flat form of fitted trees that the boosting methods share."""
