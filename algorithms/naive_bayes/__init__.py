"""Naive Bayes, with features of mixed kinds."""
