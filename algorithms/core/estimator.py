"""What every estimator is: declared parameters, a record of its fit, and state that can be saved.

A subclass lists its parameters as annotated `param(...)` fields, and gets its constructor from
them. One that has `facts` and a `task` joins `ESTIMATORS`, which is all that the service knows
of the methods.
"""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, dataclass_transform

from pydantic import TypeAdapter, ValidationError
from sklearn.base import BaseEstimator

from algorithms.core.arrays import Json
from algorithms.core.catalogue import Method, Task
from algorithms.core.params import checked_params, schema_of
from algorithms.core.progress import Training
from algorithms.core.saved import DamagedState, Saved

#: By the method's type, then by task.
ESTIMATORS: dict[str, dict[Task, type["Estimator"]]] = {}

_TRAINING = TypeAdapter(Training)


@dataclass_transform(kw_only_default=True)
class Estimator(BaseEstimator, ABC):  # type: ignore[misc]
    """Fitted attributes are annotated where `fit` sets them: one in a class body is a parameter."""

    facts: ClassVar[Method]
    task: ClassVar[Task]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(cls, kw_only=True, repr=False, eq=False)
        if "facts" in vars(cls):
            ESTIMATORS.setdefault(cls.facts.type, {}).setdefault(cls.task, cls)

    def check_params(self) -> None:
        """Raise a ValueError that names a wrong parameter. Override it to check combinations."""
        checked_params(self)

    def fewest_rows(self) -> int:
        """How many rows, or tokens, a fit with these parameters needs."""
        return 1

    def _begin(self, objective: str) -> Training:
        """Open the record of a fit whose history will hold `objective`."""
        self.training_ = Training(objective)
        return self.training_

    @property
    def n_iter_(self) -> int:
        return self.training_.iterations

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "training_")

    @abstractmethod
    def _save(self) -> Json:
        """All that was learned, as dicts and lists of arrays and finite JSON values."""

    @abstractmethod
    def _restore(self, saved: Saved) -> None:
        """Take back what `_save` gave, checking whatever a kernel relies on."""

    def _save_inputs(self) -> Json:
        """What a family of estimators knows of the data that it was fitted on."""
        return {}

    def _restore_inputs(self, saved: Saved) -> None:
        """Take back what `_save_inputs` gave."""


def dump(estimator: Estimator) -> Json:
    """A fitted estimator as a tree of arrays and JSON values."""
    return {
        "type": estimator.facts.type,
        "task": estimator.task,
        "params": checked_params(estimator),
        "training": asdict(estimator.training_),
        "inputs": estimator._save_inputs(),
        "learned": estimator._save(),
    }


def load(saved: Saved) -> Estimator:
    """The estimator that `dump` described; raises `DamagedState` if it does not hold together."""
    kind, task = saved.value("type", str), saved.value("task", str)
    found = [cls for known, cls in ESTIMATORS.get(kind, {}).items() if known == task]
    if not found:
        raise DamagedState(f"there is no method '{kind}' for {task}")
    try:
        params = schema_of(found[0]).model_validate(saved.value("params", dict))
        estimator = found[0](**params.model_dump())
        estimator.training_ = _TRAINING.validate_python(saved.value("training", dict))
    except ValidationError as error:
        fault = error.errors()[0]
        raise DamagedState(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    estimator._restore_inputs(saved.part("inputs"))
    estimator._restore(saved.part("learned"))
    return estimator
