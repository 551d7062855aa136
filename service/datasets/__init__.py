"""Datasets: files in, typed and profiled columns out, kept in the database."""
