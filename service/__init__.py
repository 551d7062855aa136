"""The Tenfold service: datasets, jobs, models and predictions over HTTP."""
