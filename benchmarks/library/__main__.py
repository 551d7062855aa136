"""Run the library's benchmarks: `python -m benchmarks.library`."""

import argparse
import json
import pkgutil
import re
from pathlib import Path
from typing import Any

from benchmarks import library
from benchmarks.harness import cases_of, compare, environment


def _side_line(name: str, result: dict[str, Any]) -> str:
    side = result["sides"][name]
    if side["error"]:
        return f"  {name:<22} failed: {side['error']}"
    line = f"  {name:<22}{side['seconds'] * 1000:>12,.2f} ms"
    if side["peak_bytes"] is not None:
        line += f"{side['peak_bytes'] / 1e6:>9,.1f} MB"
    if side["quality"] is not None:
        line += f"   {result['quality']} {side['quality']:.6g}"
    if name in result["ratios"]:
        line += f"   we are {result['ratios'][name]:.2f}× as fast"
    return line


def _show(result: dict[str, Any]) -> None:
    lines = [f"{result['family']}: {result['work']}"]
    lines += [_side_line(name, result) for name in result["sides"]]
    for level in ("must", "goal"):
        if (aim := result[level]) and aim["met"] is not None:
            verdict = "met" if aim["met"] else "NOT met"
            lines.append(f"  {level}: {aim['target']:g}× {aim['peer']}, {verdict}")
    print("\n".join(lines), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.library")
    parser.add_argument("-k", default="", metavar="PATTERN", help='a regex for "family: work"')
    parser.add_argument("--sweep", action="store_true", help="run the sweep, not the main rows")
    parser.add_argument("--ours-only", action="store_true", help="leave out the peers")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results here")
    options = parser.parse_args()

    table = "SWEEP" if options.sweep else "ROWS"
    families = [found.name for found in pkgutil.iter_modules(library.__path__)]
    results = []
    for family in (name for name in families if not name.startswith("_")):
        for position, case in enumerate(cases_of(family, table)):
            if re.search(options.k, f"{family}: {case.work}", re.IGNORECASE):
                results.append(compare(family, table, position, ours_only=options.ours_only))
                _show(results[-1])
    if not results:
        parser.error(f"no case matches {options.k!r}")
    if options.json:
        report = {"environment": environment(), "cases": results}
        options.json.write_text(json.dumps(report, indent=1, ensure_ascii=False) + "\n")
    return any(side["error"] for result in results for side in result["sides"].values())


if __name__ == "__main__":
    raise SystemExit(main())
