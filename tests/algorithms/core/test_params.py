from typing import Literal

import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.base import clone

from algorithms.core.estimator import Estimator
from algorithms.core.params import checked_params, library_param, param, schema_of


class Toy(Estimator):
    depth: int = param(3, "How deep.", ge=1, positional=True)
    rate: float | Literal["auto"] = param("auto", "How fast.")
    start: list[float] | None = param(None, "Where from.")
    callback: object = library_param()

    _save = _restore = None


def test_one_declaration_gives_the_constructor_and_the_schema():
    toy = clone(Toy(5, callback=print))
    assert toy.get_params() == {"depth": 5, "rate": "auto", "start": None, "callback": print}
    properties = schema_of(Toy).model_json_schema()["properties"]
    assert list(properties) == ["depth", "rate", "start"]
    assert (
        properties["depth"].items()
        >= {"default": 3, "description": "How deep.", "minimum": 1}.items()
    )


def test_numpy_values_become_json_and_library_parameters_are_left_out():
    toy = Toy(np.int64(2), start=np.array([1.0, 2.0]), callback=print)
    assert checked_params(toy) == {"depth": 2, "rate": "auto", "start": [1.0, 2.0]}
    assert type(checked_params(toy)["depth"]) is int


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"depth": 0}, "Toy: depth=0: .*greater than or equal to 1"),
        ({"rate": "quick"}, "rate='quick': .*number.* or .*'auto'"),
        ({"rate": np.inf}, "rate=inf: .*finite"),
    ],
)
def test_a_wrong_parameter_is_named_with_what_it_should_be(params, message):
    with pytest.raises(ValueError, match=message):
        Toy(**params).check_params()


def test_a_spec_cannot_set_a_library_parameter():
    with pytest.raises(ValidationError, match="callback"):
        schema_of(Toy).model_validate({"callback": 1})
