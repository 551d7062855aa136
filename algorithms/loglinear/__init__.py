"""Log-linear classifiers: logistic regression and the maximum-entropy model."""
