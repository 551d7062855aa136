"""What the command line shows. Results go to standard output, and all else to standard error."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from service.spreadsheets import FORMULA, GUARD, SIGNED_NUMBER

Json = dict[str, Any]

# A pipe has no width, so nothing that goes into one is wrapped or cut.
out = Console(
    markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 10_000
)
_errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}
_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")


def shown(value: object) -> str:
    """A value as text that cannot steer the terminal."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 10_000 <= abs(value) < 1e15 else f"{value:.4g}"
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).translate(_CONTROLS)


def complain(message: str) -> None:
    _errors.print(shown(message), style="red")


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _errors.print(f"Warning: {shown(warning)}", style="yellow")


def progress_bars() -> Progress:
    columns = ("{task.description:<22}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    return Progress(*columns, console=_errors, transient=True, disable=not _errors.is_terminal)


def print_json(document: object) -> None:
    print(orjson.dumps(document, option=orjson.OPT_INDENT_2 * sys.stdout.isatty()).decode())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for position, name in enumerate(header):
        numbers = any(type(row[position]) in (int, float) for row in rows)
        table.add_column(Text(shown(name)), justify="right" if numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(shown(cell)) for cell in row))
    out.print(table)


def _cell(value: object) -> object:
    if isinstance(value, str) and re.match(FORMULA, value) and not re.match(SIGNED_NUMBER, value):
        return GUARD + value
    return shown(value) if isinstance(value, bool) else value


def _csv_line(cells: Iterable[object]) -> str:
    csv.writer(line := io.StringIO()).writerow(cells)
    return line.getvalue().removesuffix("\r\n")


def _csv_lines(values: list[Any]) -> Iterable[str]:
    """Labels, numbers or rows of numbers, as a line each."""
    if not isinstance(values[0], float | list | None):
        spelled = {label: _csv_line([_cell(label)]) for label in set(values)}
        return map(spelled.__getitem__, values)
    # Python's own spelling of floats would take longer than all the rest of the command.
    text = orjson.dumps(values).decode().replace("null", "")
    return text[2:-2].split("],[") if isinstance(values[0], list) else text[1:-1].split(",")


def print_predictions(reply: Json) -> None:
    """A table on a terminal, and CSV in a pipe."""
    header, parts = ["prediction"], [reply["predictions"]]
    for key, name in (("probabilities", "probability"), ("scores", "score"), ("log_density",) * 2):
        if values := reply.get(key):
            parts.append(values)
            if isinstance(values[0], list):
                labels = (shown(c) if isinstance(c, bool) else c for c in reply["classes"])
                header += [f"{name}_{label}" for label in labels]
            else:
                header.append(name)
    if sys.stdout.isatty():
        print_table(header, map(_flat, zip(*parts, strict=True)))
    else:
        lines = map(",".join, zip(*map(_csv_lines, filter(None, parts)), strict=True))
        print("\n".join([_csv_line(header), *(line or '""' for line in lines)]))


def _flat(parts: Iterable[object]) -> list[object]:
    return [cell for part in parts for cell in (part if isinstance(part, list) else [part])]


def print_tagged(sequence: Json) -> None:
    """Highlighted spans on a terminal, and CoNLL's two columns in a pipe."""
    tokens, tags = sequence["tokens"], sequence["tags"]
    if not sys.stdout.isatty():
        print("".join(f"{token}\t{tag}\n" for token, tag in zip(tokens, tags, strict=True)))
        return
    out.print(highlighted(sequence))


def highlighted(sequence: Json) -> Text:
    tokens, tags = sequence["tokens"], sequence["tags"]
    spans = sequence.get("spans")
    if spans is None or (not spans and set(tags) - {"O"}):
        spans = [{"start": k, "end": k + 1, "label": tag} for k, tag in enumerate(tags)]
    pieces, done = [], 0
    for span in spans:
        pieces += [Text(shown(token)) for token in tokens[done : span["start"]]]
        words, label = (
            " ".join(map(shown, tokens[span["start"] : span["end"]])),
            shown(span["label"]),
        )
        colour = _COLOURS[sum(label.encode()) % len(_COLOURS)]
        pieces.append(Text.assemble((f"[{words}", f"bold {colour}"), (f" {label}]", colour)))
        done = span["end"]
    return Text(" ").join([*pieces, *(Text(shown(token)) for token in tokens[done:])])


def headline(model: Json) -> str:
    figures = model["metrics"]["validation"] or model["metrics"]["training"] or {}
    name = next((name for name in ("span_f1", "accuracy", "rmse", "bic") if name in figures), None)
    return f"{name} {shown(figures[name])}" if name else ""


def print_model(model: Json) -> None:
    training, metrics = model["training"], model["metrics"]
    out.print(
        Text.assemble(
            (f"{model['name']}@{model['version']}", "bold"),
            f"  {model['algorithm']['type']}, {model['task']}, {training['n_rows']:,} rows, "
            f"{training['seconds']:.2f} s ({training['stop_reason']})",
        )
    )
    kind = "validation" if metrics["validation"] else "training"
    if figures := metrics[kind]:
        baseline = metrics["baseline"] or {}
        rows = [(k, v, baseline.get(k)) for k, v in figures.items() if isinstance(v, float)]
        print_table(["metric", kind, "baseline"], rows)
    if entries := model["leaderboard"]:
        best: dict[str, Json] = {}
        for entry in entries:
            best.setdefault(entry["algorithm"]["type"], entry)
        keys = ("score", "spread", "fit_seconds", "error")
        print_table(
            ["method", entries[0]["metric"], "spread", "fit seconds", ""],
            ([method, *map(entry.get, keys)] for method, entry in best.items()),
        )
    warn(model["warnings"])
