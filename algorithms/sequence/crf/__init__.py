"""The linear-chain conditional random field: its features, its likelihood and its solvers."""
