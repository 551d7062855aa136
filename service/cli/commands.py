"""The commands that are clients of a running service, at TENFOLD_URL."""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

File = Annotated[
    Path,
    Argument(
        exists=True, dir_okay=False, allow_dash=True, help="The file, or - for standard input."
    ),
]
ModelRef = Annotated[str, Argument(help="A name, name@version, name@alias or id.")]
AsJson = Annotated[bool, Option("--json", help="Print the service's reply as JSON.")]
FileOptions = Annotated[
    list[str] | None,
    Option("--option", "-o", metavar="NAME=VALUE", help="How to read the file: -o decimal=,"),
]
Limit = Annotated[int, Option(min=1, help="The most to list, from the newest.")]

_LINES_A_REQUEST = 2000


def _pairs(given: list[str] | None) -> dict[str, str]:
    for pair in given or ():
        if "=" not in pair:
            raise BadParameter(f"write NAME=VALUE, not {pair!r}")
    return dict(pair.split("=", 1) for pair in given or ())


def _typed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def train(
    file: File,
    target: Annotated[str | None, Option(help="The column to predict.")] = None,
    algorithm: Annotated[str, Option(metavar="TYPE", help="The method.")] = "auto",
    name: Annotated[str | None, Option(help="The model becomes this name's next version.")] = None,
    param: Annotated[
        list[str] | None,
        Option("--param", "-p", metavar="NAME=VALUE", help="A parameter of the method: -p C=10"),
    ] = None,
    feature: Annotated[list[str] | None, Option(help="A column to use; repeat it.")] = None,
    exclude: Annotated[list[str] | None, Option(help="A column to leave out; repeat it.")] = None,
    task: Annotated[str | None, Option(help="classification or regression, if in doubt.")] = None,
    folds: Annotated[int | None, Option(help="Cross-validate, in place of a holdout.")] = None,
    scale: Annotated[bool, Option(help="Standardise numbers, if the method needs it.")] = True,
    time_limit: Annotated[float | None, Option(help="In seconds.")] = None,
    option: FileOptions = None,
    as_json: AsJson = False,
) -> None:
    """Upload a file, train a model on it, and show its metrics."""
    from service.cli import display
    from service.cli.client import Client, model_path

    params = {key: _typed(value) for key, value in _pairs(param).items()}
    spec = {"target": target, "name": name, "features": feature, "exclude": exclude, "task": task}
    spec = {key: value for key, value in spec.items() if value is not None}
    request: dict[str, Any] = {"algorithm": {"type": algorithm, **params}, **spec}
    request |= {"scale": scale, "time_limit": time_limit}
    request |= {} if folds is None else {"validation": {"folds": folds}}
    client = Client()
    dataset = client.upload(file, _pairs(option))
    display.warn(dataset["warnings"])
    try:
        job = client.call("POST", "/v1/train", json=request | {"dataset": dataset["id"]})
    except SystemExit:
        client.discard(dataset)
        raise
    model = client.call("GET", model_path(client.finish(job)["model"]))
    (display.print_json if as_json else display.print_model)(model)


def predict(
    model: ModelRef,
    file: File,
    output: Annotated[
        Path | None,
        Option(dir_okay=False, help="Score a file of any size into a .csv, .jsonl or .parquet."),
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add the reasons; implies --json.")] = False,
    option: FileOptions = None,
    as_json: AsJson = False,
) -> None:
    """Predict for the rows of a file: a table on a terminal, CSV in a pipe."""
    from service.cli import display
    from service.cli.client import Client, media_type, model_path

    client, options = Client(), _pairs(option)
    if output and (explain or as_json):
        raise BadParameter("--output writes a table, so it goes with neither --json nor --explain")
    if output:
        display.warn(client.score_into(model, client.upload(file, options), output))
        return
    reply = client.call(
        "POST",
        f"{model_path(model)}/predict",
        params=options | ({"explain": "true"} if explain else {}),
        headers={"content-type": media_type(file)},
        content=sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes(),
    )
    (display.print_json if as_json or explain else display.print_predictions)(reply)
    display.warn(reply["warnings"])


def tag(
    model: ModelRef,
    text: Annotated[
        list[str] | None, Argument(help="Sentences. By default, each line of standard input.")
    ] = None,
    tokens: Annotated[bool, Option("--tokens", help="Split only at spaces.")] = False,
    as_json: AsJson = False,
) -> None:
    """Tag sentences: highlighted on a terminal, as CoNLL in a pipe."""
    from service.cli import display
    from service.cli.client import Client, fail, model_path

    client, path = Client(), f"{model_path(model)}/tag-sequence"
    lines = iter(text or (line.decode("utf-8-sig").rstrip("\r\n") for line in sys.stdin.buffer))
    size = 1 if not text and sys.stdin.isatty() else _LINES_A_REQUEST
    whole: dict[str, Any] = {"sequences": [], "warnings": []}
    try:
        while batch := list(islice(lines, size)):
            request = (
                {"sequences": [line.split() for line in batch]} if tokens else {"texts": batch}
            )
            reply = client.call("POST", path, json=request)
            display.warn(reply["warnings"])
            if as_json:
                whole["model"] = reply["model"]
                whole["sequences"] += reply["sequences"]
                whole["warnings"] += reply["warnings"]
            else:
                for sequence in reply["sequences"]:
                    display.print_tagged(sequence)
    except UnicodeError as error:
        raise fail(f"The text is not UTF-8: {error}") from None
    if as_json:
        display.print_json(whole)


def models(
    ref: Annotated[str | None, Argument(help="Show this model in full.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the models, or show one."""
    from service.cli import display
    from service.cli.client import Client, model_path

    if ref:
        model = Client().call("GET", model_path(ref))
        (display.print_json if as_json else display.print_model)(model)
        return
    items = Client().items("/v1/models", limit)
    if as_json:
        display.print_json({"items": items})
        return
    display.print_table(
        ["model", "aliases", "method", "task", "score", "created (UTC)"],
        (
            [
                f"{model['name']}@{model['version']}",
                ", ".join(model["aliases"]),
                model["algorithm"]["type"],
                model["task"],
                display.headline(model),
                model["created_at"][:16].replace("T", " "),
            ]
            for model in items
        ),
    )


def jobs(
    status: Annotated[str | None, Option(help="Only jobs in this state, such as running.")] = None,
    cancel: Annotated[str | None, Option(metavar="ID", help="Cancel this job.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the jobs, or cancel one."""
    from urllib.parse import quote

    from service.cli import display
    from service.cli.client import Client

    if cancel:
        items = [Client().call("POST", f"/v1/jobs/{quote(cancel, safe='')}/cancel")]
    else:
        items = Client().items("/v1/jobs", limit, status=status)
    if as_json:
        display.print_json({"items": items})
        return
    display.print_table(
        ["job", "kind", "status", "progress", "outcome"],
        (
            [
                *map(job.get, ("id", "kind", "status")),
                f"{job['progress']:.0%}",
                job["model"] or job["error"] or job["stage"],
            ]
            for job in items
        ),
    )
