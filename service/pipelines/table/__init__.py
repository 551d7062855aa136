"""The pipeline for tables: cells to features, features to answers, answers to metrics."""
