"""The Tenfold service: datasets, jobs, models and predictions over HTTP."""

__version__ = "0.1.0"
