"""What the methods share: the estimator contract, compilation, threads and saved state."""
