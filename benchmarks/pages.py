"""Turn measurements into the docs' tables and chart. A table goes between its part's two marks."""

import math
import re
from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby
from operator import itemgetter
from typing import Any

from benchmarks.harness import OURS
from tests.support.services import ROOT

Json = dict[str, Any]
_DOCS = ROOT / "docs"
_SHORT = {"must": ", **missed**", "goal": ", not reached"}
_FAMILIES = {
    "boosting": "GBDT",
    "linear": "Linear models",
    "mixture": "Mixtures",
    "naive_bayes": "Naive Bayes",
    "neighbors": "Nearest neighbours, fit and predict",
    "sequence": "HMM and CRF",
    "svm": "SVM",
    "trees": "Decision trees and AdaBoost",
}


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2g}" if value < 1 else f"{value:.1f}"


def _time(seconds: float) -> str:
    return f"{_figure(seconds)} s" if seconds >= 1 else f"{_figure(seconds * 1000)} ms"


def _aim(target: float | None, ratio: float, level: str) -> str:
    if target is None:
        return ""
    return f"{round(target, 2):g}×" + ("" if ratio >= target else _SHORT[level])


def _fastest_peer(case: Json) -> str | None:
    return min(case["ratios"], key=case["ratios"].get, default=None)


def _comparison(case: Json, peer: str | None) -> list[str]:
    sides = [case["sides"][name] for name in (OURS, peer) if name]
    quality = " / ".join(f"{side['quality']:.5g}" for side in sides if side["quality"] is not None)
    return [
        _time(sides[0]["seconds"]),
        f"{peer}, {_time(sides[1]['seconds'])}" if peer else "",
        f"**{_figure(case['ratios'][peer])}×**" if peer else "",
        quality and f"{case['quality']} {quality}",
        " / ".join(
            _figure(round(s["peak_bytes"] / 1e6, 1)) for s in sides if s["peak_bytes"] is not None
        ),
    ]


_COMPARED = ("Work", "Tenfold", "Peer", "Ratio", "Quality, ours / peer's", "Peak MB, ours / peer's")


def _library(report: Json) -> str:
    rows = []
    for case in report["cases"]:
        for position, peer in enumerate(sorted(case["ratios"], key=case["ratios"].get)):
            marks = [
                _aim(a["target"], a["ratio"], level)
                if (a := case[level]) and a["peer"] == peer
                else ""
                for level in _SHORT
            ]
            rows.append(["" if position else case["work"], *_comparison(case, peer), *marks])
    (_DOCS / "benchmarks.svg").write_text(_chart(report["cases"]))
    machine = report["environment"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return (
        _table([*_COMPARED, "Target", "Goal"], rows)
        + f"\n{machine['processor']}, {machine['cores']} cores, "
        f"{machine['memory_bytes'] / 2**30:.0f} GiB, {machine['system']}; {versions}.\n"
    )


def _sweep(report: Json) -> str:
    sections = []
    for family, cases in groupby(report["cases"], itemgetter("family")):
        rows = ([case["work"], *_comparison(case, _fastest_peer(case))] for case in cases)
        sections.append(f"### {_FAMILIES.get(family, family)}\n\n{_table(_COMPARED, rows)}")
    return "\n".join(sections)


def _service(rows: list[Json]) -> str:
    def line(row: Json) -> list[str]:
        shown = _time if row["unit"] == "s" else lambda rate: f"{rate:,.0f} a second"
        compared = [shown(row["ours"]), f"{row['peer']}, {shown(row['theirs'])}"]
        aims = [_aim(row.get(level), row["ratio"], level) for level in _SHORT]
        return [row["work"], *compared, f"**{_figure(row['ratio'])}×**", *aims]

    first = [row["work"] for row in rows].index
    ordered = sorted(rows, key=lambda row: first(row["work"]))
    return _table([*_COMPARED[:4], "Target", "Goal"], map(line, ordered))


def _interfaces(rows: list[Json]) -> str:
    def table(part: str) -> str:
        names = [name[0].upper() + name[1:] for name in rows[0][part]]
        cells = (
            [row["data"], f"`{row['method']}`", f"{row['rows']:,}", *map(_time, row[part].values())]
            for row in rows
        )
        return f"### {part.capitalize()}\n\n{_table(['Data', 'Method', 'Rows', *names], cells)}"

    return f"{table('training')}\n{table('answering')}"


def _surroundings(rows: list[Json]) -> str:
    return _table(["Work", "Time"], ([row["work"], _time(row["seconds"])] for row in rows))


def _accuracy(results: list[Json]) -> str:
    def score(found: Json, method: str) -> str:
        value = found["scores"].get(method)
        return "" if value is None else f"{value:,.0f}" if value > 100 else f"{value:.4f}"

    methods = sorted({m: 0 for r in results for m in r["scores"]}, key="auto".__eq__)
    rows = [[f"`{method}`", *(score(found, method) for found in results)] for method in methods]
    chosen = ["`auto` chose", *(f"`{r['winner']}`, in {_time(r['seconds'])}" for r in results)]
    aucs = (f"{r['roc_auc']:.4f}" if r["roc_auc"] else "" for r in results)
    header = ["", *(f"{found['data']} ({found['metric']})" for found in results)]
    return _table(header, [*rows, chosen, ["its ROC AUC", *aucs]])


def _chart(cases: list[Json]) -> str:
    """A bar for each row: how many times as fast as its fastest peer, on a logarithmic scale."""
    left, span, step = 420, 340, 24
    peers = list(map(_fastest_peer, cases))
    ratios = [case["ratios"][peer] for case, peer in zip(cases, peers, strict=True)]
    unit, bottom = span / math.log(max(ratios)), step * (len(cases) + 1)
    marks = []
    for tick in (t for t in (1, 2, 10, 100) if t <= max(ratios)):
        x = left + unit * math.log(tick)
        marks.append(f'<path d="M{x:.0f} 18V{bottom}" stroke="#d0d5dd"/>')
        marks.append(f'<text x="{x:.0f}" y="{bottom + 16}" text-anchor="middle">{tick}×</text>')
    for number, (case, peer, ratio) in enumerate(zip(cases, peers, ratios, strict=True), 1):
        y, length = number * step, unit * math.log(ratio)
        end = left + max(length, 0) + 6
        marks += [
            f'<text x="{left - 10}" y="{y + 13}" text-anchor="end">{escape(case["work"])}</text>',
            f'<path d="M{left} {y + 9}h{length:.0f}" stroke="#2f62d9" stroke-width="16"/>',
            f'<text x="{end:.0f}" y="{y + 13}">{_figure(ratio)}× {escape(peer)}</text>',
        ]
    size = f'width="920" height="{bottom + 30}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" '
        f'fill="#1d2433">\n<rect {size} fill="#fff"/>\n' + "\n".join(marks) + "\n</svg>\n"
    )


_PLACES = {
    "library": ("benchmarks.md", _library),
    "service": ("benchmarks.md", _service),
    "accuracy": ("benchmarks.md", _accuracy),
    "sweep": ("benchmarks-sweep.md", _sweep),
    "interfaces": ("benchmarks-sweep.md", _interfaces),
    "surroundings": ("benchmarks-sweep.md", _surroundings),
}


def write(part: str, results: Any) -> None:
    name, render = _PLACES[part]
    marks = re.compile(f"(<!-- {part} -->\n).*?(<!-- /{part} -->)", re.DOTALL)
    page = _DOCS / name
    page.write_text(
        marks.sub(lambda found: found[1] + render(results) + found[2], page.read_text())
    )
