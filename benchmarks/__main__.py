"""Run the benchmarks, and write their tables and chart into the docs: `python -m benchmarks`."""

import argparse
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks import pages
from benchmarks.serving import accuracy, interfaces, rows, surroundings
from tests.support.services import ROOT

RESULTS = ROOT / "build" / "benchmarks"


def _library(*options: str, into: Path) -> None:
    subprocess.run(
        [sys.executable, "-m", "benchmarks.library", *options, "--json", into], check=True
    )


def _collect(measure, into: Path) -> None:
    found = []
    for row in measure():
        print(row, flush=True)
        found.append(row)
    into.write_text(json.dumps(found, indent=1))


PARTS = {
    "library": _library,
    "service": partial(_collect, rows.measure),
    "accuracy": partial(_collect, accuracy.measure),
    "sweep": partial(_library, "--sweep"),
    "interfaces": partial(_collect, interfaces.measure),
    "surroundings": partial(_collect, surroundings.measure),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only", nargs="*", choices=PARTS, help="leave the other tables as they are"
    )
    only = parser.parse_args().only
    RESULTS.mkdir(parents=True, exist_ok=True)
    subprocess.run([sys.executable, "-m", "service.training.warm_up", "--wait"], check=True)
    for part, run in PARTS.items():
        path = RESULTS / f"{part}.json"
        if only is None or part in only:
            run(into=path)
        if path.exists():
            pages.write(part, json.loads(path.read_text()))


if __name__ == "__main__":
    main()
