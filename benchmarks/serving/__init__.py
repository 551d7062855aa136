"""Benchmarks of the running service, all on loopback."""
