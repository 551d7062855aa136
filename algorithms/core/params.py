"""Parameters, declared once: the constructor, the checks and the JSON schema all come from here."""

import dataclasses
import typing
from functools import cache
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model


def param(default: Any, description: str, *, positional: bool = False, **limits: Any) -> Any:
    """Declare a parameter that a spec can set. `limits` are pydantic's: `gt`, `ge`, `le`, …"""
    metadata = {"spec": {"description": description, **limits}}
    return dataclasses.field(default=default, kw_only=not positional, metadata=metadata)


def library_param(default: Any = None) -> Any:
    """Declare a parameter for Python callers alone. It is neither checked nor saved."""
    return dataclasses.field(default=default, kw_only=True)


@cache
def schema_of(estimator: type) -> type[BaseModel]:
    """The pydantic model of the parameters that a spec can set on this estimator class."""
    hints = typing.get_type_hints(estimator, include_extras=True)
    fields: dict[str, Any] = {
        field.name: (hints[field.name], Field(field.default, **field.metadata["spec"]))
        for field in dataclasses.fields(estimator)
        if "spec" in field.metadata
    }
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    return create_model(estimator.__name__, __config__=config, **fields)


def checked_params(estimator: object) -> dict[str, Any]:
    """The estimator's spec parameters as JSON values; a ValueError names any that is wrong."""
    kind: type = type(estimator)
    schema = schema_of(kind)
    values = {name: getattr(estimator, name) for name in schema.model_fields}
    listed = {
        name: value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        for name, value in values.items()
    }
    try:
        return schema.model_validate(listed).model_dump(mode="json")
    except ValidationError as error:
        faults = error.errors()
        name = faults[0]["loc"][0]
        causes = " or ".join(fault["msg"] for fault in faults if fault["loc"][0] == name)
        raise ValueError(f"{kind.__name__}: {name}={values[str(name)]!r}: {causes}") from None
