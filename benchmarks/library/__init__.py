"""The library's benchmarks: each module lists its `ROWS`, which have targets, and its `SWEEP`."""
