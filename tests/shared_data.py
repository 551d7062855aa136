"""Where the tests find the public data sets (see docs/benchmarks.md)."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("TENFOLD_DATA") or Path(__file__).parents[2] / "shared" / "data")


def unavailable(reason):
    """Skip the test; in CI, where everything must be there, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def data_file(name):
    """The path of a file such as "tables/titanic.csv"."""
    if not (DATA / name).exists():
        unavailable(f"{name} is not in {DATA}; point TENFOLD_DATA at a copy of the data sets")
    return DATA / name
