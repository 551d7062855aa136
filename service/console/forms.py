"""The controls of forms, made from JSON schemas and from a model's own features."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

from algorithms.core.arrays import Json
from service.console.wording import label
from service.datasets.store import DatasetDocument
from service.models.documents import Model


@dataclass(frozen=True)
class Control:
    key: str
    #: How the page's script reads it: as it is typed, or as JSON where it is JSON.
    reads: Literal["text", "json"] = "json"
    description: str = ""
    value: str = ""
    placeholder: str = ""
    #: For a menu: each option's JSON, and its words.
    choices: dict[str, str] = field(default_factory=dict)
    suggestions: list[str] = field(default_factory=list)
    multiline: bool = False
    #: Whether an empty control is sent as null. Otherwise it is left out.
    nullable: bool = False


def _alternatives(schema: Json) -> Iterator[Json]:
    if "anyOf" not in schema:
        yield schema
    for part in schema.get("anyOf", ()):
        yield from _alternatives(part)


def _listed(schema: Json) -> list[Any]:
    """Every value that the schema allows; none if they cannot be counted."""
    if "const" in schema:
        return [schema["const"]]
    few: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}
    return schema.get("enum") or few.get(schema.get("type", ""), [])


def _control(key: str, schema: Json) -> Control:
    parts, default = list(_alternatives(schema)), schema.get("default")
    description = schema.get("description", "")
    unset = "a JSON array" if parts[0].get("type") == "array" else "default"
    placeholder = unset if default is None else label(default)
    listed = [value for part in parts for value in _listed(part)]
    if all(map(_listed, parts)):
        choices = {json.dumps(value): label(value) for value in listed if value != default}
        return Control(key, "json", description, placeholder=placeholder, choices=choices)
    is_text = all(part.get("type") in ("string", "null") for part in parts)
    return Control(
        key,
        "text" if is_text else "json",
        description,
        placeholder=placeholder,
        suggestions=[label(value) for value in listed if value not in (None, default)],
        multiline=is_text and any(part.get("maxLength", 0) > 1000 for part in parts),
    )


def controls(schema: Json) -> dict[str, Control]:
    """A control for each property but `type`. One that is left alone sends nothing."""
    return {key: _control(key, part) for key, part in schema["properties"].items() if key != "type"}


@cache
def controls_of(request: type[BaseModel]) -> dict[str, Control]:
    return controls(request.model_json_schema())


def row_controls(model: Model, dataset: DatasetDocument | None, rows: list[Json]) -> list[Control]:
    """A control for each feature, the most important first.

    They hold a real row if there is one, since the model's example is made of means.
    """
    example, importances = (rows or model.example["rows"])[0], model.importances or {}
    seen = {column.name: column.commonest for column in dataset.columns} if dataset else {}
    found = []
    for feature in sorted(model.features, key=lambda each: -importances.get(each.name, 0)):
        value, known = example.get(feature.name), feature.name in example
        common = seen.get(feature.name) if feature.type in ("categorical", "boolean") else None
        found.append(
            Control(
                feature.name,
                "json" if feature.type in ("numeric", "boolean") else "text",
                value="" if value is None else label(value),
                # A sparse row leaves out its zeros.
                placeholder="missing" if known else "0",
                nullable=known,
                suggestions=[label(each.value) for each in common or ()],
                multiline=feature.type == "text" and len(model.features) == 1,
            )
        )
    return found


def example_sequence(tagger: Model, rows: list[Json]) -> Json:
    """The dataset's first tokens if there are any, or else the model's example."""
    real = {feature.name: [row.get(feature.name) for row in rows] for feature in tagger.features}
    return real if rows else tagger.example["sequences"][0]


def reads_text(tagger: Model) -> bool:
    """Whether raw text will do: the tagger reads one column, and that holds words."""
    [sequence], [feature, *others] = tagger.example["sequences"], tagger.features
    tokens = sequence[feature.name] if sequence else [""]
    words = feature.type in ("categorical", "text") and isinstance(tokens[0], str)
    return words and not others
