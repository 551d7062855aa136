"""Turn pydantic's errors into sentences that name the field and offer the nearest key."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from pydantic import BaseModel

from service.errors import Invalid, listing, suggestion

_MOST_SHOWN = 5


def invalid(errors: Sequence[Mapping[str, Any]], annotation: Any = None) -> Invalid:
    """The problem for `errors`, which came from checking a value against the type `annotation`."""
    # A misspelt key is also a missing one, and the misspelling is the better thing to read first.
    ordered = sorted(errors, key=lambda error: error["type"] != "extra_forbidden")
    sentences = list(dict.fromkeys(_sentence(error, annotation) for error in ordered[:100]))
    more = " There are more faults." if len(sentences) > _MOST_SHOWN else ""
    return Invalid(" ".join(sentences[:_MOST_SHOWN]) + more)


def unknown(what: str, name: str, known: Sequence[str]) -> str:
    """A sentence about a name that is not among the `known`."""
    advice = suggestion(name.rpartition(".")[2], known)
    if known and not advice:
        advice = f" Choose from {listing(known, 30)}."
    return f"Unknown {what} {name[:200]!r}.{advice}"


def _sentence(error: Mapping[str, Any], annotation: Any) -> str:
    place, keys = _follow(error["loc"], annotation)
    subject = f"'{place}'" if place else "The body"
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            return unknown("key", place, keys)
        case "missing":
            return f"{subject} is required."
        case "union_tag_invalid":
            tags = [tag.strip("' ") for tag in context["expected_tags"].split(",")]
            return f"{subject}: {unknown('type', context['tag'], tags)}"
        case "union_tag_not_found":
            return f"{subject} needs the key {context['discriminator']}."
        case "value_error":
            return f"{subject}: {context['error']}" if place else str(context["error"])
    value = error.get("input")
    got = f", not {value!r:.80}" if isinstance(value, str | int | float) else ""
    return f"{subject}: {error['msg']}{got}."


def _follow(location: Sequence[str | int], annotation: Any) -> tuple[str, list[str]]:
    """The dotted path of a location, less its union tags, and the keys known at its last step."""
    models, place, keys = _models_in(annotation), "", []
    for step in location:
        if isinstance(step, int):
            place += f"[{step}]"
            continue
        if len(models) > 1 and (chosen := [model for model in models if step in _tags(model)]):
            models = chosen
            continue
        fields = [
            (field.alias or name, field.annotation)
            for model in models
            for name, field in model.model_fields.items()
        ]
        keys = list(dict(fields))
        place += f".{step}" if place else step
        models = [model for name, inner in fields if name == step for model in _models_in(inner)]
    return place, keys


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]


def _tags(model: type[BaseModel]) -> tuple[object, ...]:
    """How pydantic names this member of a union in a location."""
    tag = model.model_fields.get("type")
    return (model.__name__, *get_args(tag.annotation if tag else None))
