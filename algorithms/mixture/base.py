"""What the mixtures share: P(x) = Σₖ πₖ P(x | k), its weights, restarts, and the choice of k."""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Annotated, Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import Field
from sklearn.base import DensityMixin

from algorithms.core.arrays import Array, Json, Matrix, plain
from algorithms.core.catalogue import Method, Task
from algorithms.core.em import run_em
from algorithms.core.params import param
from algorithms.core.progress import Training, portion, report
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import TableEstimator
from algorithms.core.threads import serial_blas

Components = TypeVar("Components")
Statistics = TypeVar("Statistics")

MOST_COMPONENTS = 1000
# "auto" gives up after this many sizes in a row that do not lower the BIC.
_PATIENCE = 3

#: A `Method` in the textbook's row for EM.
mixture_facts = partial(
    Method,
    chapter=9,
    problem="estimation with hidden variables",
    kind=None,
    probabilistic="yes",
    form=None,
    model="latent-variable model",
    strategy="maximum likelihood or MAP",
    loss="log loss",
    algorithm="alternating E and M steps",
)


def log_of(weights: Array) -> Array:
    """Logarithms that stay finite for a component with no weight."""
    logs: Array = np.log(np.maximum(weights, 1e-300))
    return logs


def given_array(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    """A starting value that the user gave, in the shape that the model needs."""
    try:
        array = plain(values)
    except ValueError:
        raise ValueError(
            f"{name} must have shape {shape}, and its rows differ in length."
        ) from None
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}.")
    return array.reshape(shape)


class Steps(ABC, Generic[Components, Statistics]):
    """The components' side of EM, on one weighted table."""

    @abstractmethod
    def start(self, k: int, rng: np.random.Generator) -> tuple[Array, Components]:
        """Weights and components to climb from."""

    @abstractmethod
    def expect(self, weights: Array, components: Components) -> tuple[float, Array, Statistics]:
        """The log-likelihood, each component's expected rows, and its other statistics."""

    @abstractmethod
    def maximise(self, components: Components, statistics: Statistics) -> Components: ...

    @abstractmethod
    def log_prior(self, components: Components) -> float: ...

    @abstractmethod
    def distance(self, before: Components, after: Components) -> float: ...


class _Fit(NamedTuple):
    weights: Array
    components: Any
    training: Training
    bic: float


class Mixture(DensityMixin, TableEstimator):  # type: ignore[misc]
    task: ClassVar[Task] = "clustering"

    n_components: Annotated[int, Field(ge=1, le=MOST_COMPONENTS)] | Literal["auto"] = param(
        "auto",
        'How many components to fit. "auto" takes the number with the lowest BIC, or that of a '
        "given start.",
        positional=True,
    )
    max_components: int = param(10, 'The most that "auto" tries.', ge=1, le=MOST_COMPONENTS)
    max_iter: int = param(500, "The most iterations of EM from each start.", ge=1, le=1_000_000)
    tol: float = param(1e-4, "EM has converged when an iteration changes less than this.", ge=0)
    stop_on: Literal["objective", "parameters"] = param(
        "objective", "Whose change `tol` bounds: the log-likelihood per row, or every parameter."
    )
    n_init: int = param(1, "How many starts to climb from; the best is kept.", ge=1, le=1000)
    weights_init: list[Annotated[float, Field(ge=0, le=1)]] | None = param(
        None, "The components' starting weights, which sum to 1.", max_length=MOST_COMPONENTS
    )
    weight_pseudocount: float = param(
        0.0, "A prior on the weights: imaginary rows added to each component.", ge=0, le=1e12
    )
    random_state: int | None = param(0, "The seed of the starts.", ge=0)

    @abstractmethod
    def _steps(self, X: Matrix, weights: Array) -> Steps[Any, Any]: ...

    @abstractmethod
    def _adopt(self, components: Any) -> None:
        """Make these the fitted components; `weights_` is set already."""

    @abstractmethod
    def _component_parameters(self, k: int) -> int:
        """The free parameters of k components, without their weights."""

    @abstractmethod
    def _given_means(self) -> Any:
        """The starting means that the user gave, or None."""

    def _rows_needed(self) -> int:
        """The fewest rows that determine a component."""
        return 1

    def _findings(self, steps: Any) -> list[str]:
        """What the user should know about the fitted components."""
        return []

    def _given_size(self) -> int | None:
        """The number of components that the parameters fix, if they do."""
        starts = (self.weights_init, self._given_means())
        sizes = {len(start) for start in starts if start is not None}
        sizes |= set() if self.n_components == "auto" else {int(self.n_components)}
        if len(sizes) > 1 or 0 in sizes:
            raise ValueError(
                "n_components and the given starts must agree on one or more components, "
                f"but they have {' and '.join(map(str, sorted(sizes)))}."
            )
        return min(sizes, default=None)

    def fewest_rows(self) -> int:
        return self._given_size() or 1

    def check_params(self) -> None:
        super().check_params()
        self._given_size()
        if self.weights_init is not None and abs(math.fsum(self.weights_init) - 1) > 1e-6:
            raise ValueError(f"weights_init must sum to 1, not {math.fsum(self.weights_init):g}.")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        X, weights = self._training_rows(X, sample_weight)
        weights = np.ones(X.shape[0]) if weights is None else weights
        n_rows, size = int(np.count_nonzero(weights)), self._given_size()
        if size and size > n_rows:
            raise ValueError(f"{size} components need as many rows, but n_samples = {n_rows}.")
        with serial_blas():
            steps = self._steps(X, weights)
            total = float(weights.sum())
            fits = [self._climb(steps, size, total)] if size else self._search(steps, total, n_rows)
        best = min(fits, key=lambda fit: fit.bic)
        self._set_weights(best.weights)
        self._adopt(best.components)
        #: The BIC of each number of components that was in the running.
        self.bics_ = {fit.weights.size: fit.bic for fit in fits}
        self.training_ = best.training
        self.training_.warnings += self._findings(steps)
        if empty := np.count_nonzero(best.weights * total < 1e-6 * weights.max()):
            self.training_.warnings.append(
                f"{empty} of the {best.weights.size} components hold no rows; ask for fewer."
            )
        report(1.0)
        return self

    def _climb(self, steps: Steps[Any, Any], k: int, total: float) -> _Fit:
        """Run EM for k components on rows whose weights sum to `total`."""
        rng = np.random.default_rng(self.random_state)
        pseudocount = self.weight_pseudocount

        def start() -> tuple[Array, Any]:
            weights, components = steps.start(k, rng)
            return (weights if self.weights_init is None else plain(self.weights_init)), components

        def log_prior(weights: Array, components: Any) -> float:
            return steps.log_prior(components) + pseudocount * float(log_of(weights).sum())

        def expect(model: tuple[Array, Any]) -> tuple[float, tuple[Array, Any]]:
            log_likelihood, counts, statistics = steps.expect(*model)
            return (log_likelihood + log_prior(*model)) / total, (counts, statistics)

        def maximise(model: tuple[Array, Any], expected: tuple[Array, Any]) -> tuple[Array, Any]:
            counts = expected[0] + pseudocount
            return counts / counts.sum(), steps.maximise(model[1], expected[1])

        def distance(before: tuple[Array, Any], after: tuple[Array, Any]) -> float:
            reweighted = float(np.abs(after[0] - before[0]).max())
            return max(reweighted, steps.distance(before[1], after[1]))

        model, training = run_em(
            start,
            expect,
            maximise,
            objective="log-likelihood per row",
            max_iter=self.max_iter,
            tol=self.tol,
            restarts=self.n_init if self._given_means() is None else 1,
            distance=distance if self.stop_on == "parameters" else None,
        )
        if prior := log_prior(*model):
            training.objective = "log posterior per row"
        return _Fit(*model, training, self._bic(training.history[-1] * total - prior, k, total))

    def _search(self, steps: Steps[Any, Any], total: float, n_rows: int) -> list[_Fit]:
        """Fit ever more components, while the BIC falls."""
        fits: list[_Fit] = []
        # A component that closes on too few rows has a likelihood that proves nothing.
        fewest = self._rows_needed() - 0.5
        most = max(1, min(self.max_components, n_rows, int(total / fewest)))
        for k in range(1, most + 1):
            with portion((k - 1) / most, k / most):
                fit = self._climb(steps, k, total)
            if k == 1 or fit.weights.min() * total > fewest:
                fits.append(fit)
            if k - min(fits, key=lambda each: each.bic).weights.size >= _PATIENCE:
                break
        return fits

    def _set_weights(self, weights: Array) -> None:
        self.weights_, self._log_weights = weights, log_of(weights)
        self.n_components_ = weights.size

    def _free_parameters(self, k: int) -> int:
        return k - 1 + self._component_parameters(k)

    def _bic(self, log_likelihood: float, k: int, n_rows: float) -> float:
        return -2 * log_likelihood + self._free_parameters(k) * math.log(max(n_rows, 1))

    def n_parameters(self) -> int:
        """The number of free parameters, which BIC and AIC charge for."""
        return self._free_parameters(self.n_components_)

    @property
    def converged_(self) -> bool:
        return self.training_.stop_reason == "converged"

    def predict(self, X: Any) -> Array:
        """Each row's most probable component."""
        return self.answer(self._rows(X)).predictions

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict_proba(self, X: Any) -> Any:
        """The responsibilities, (rows, components)."""
        return self.answer(self._rows(X)).probabilities

    def score_samples(self, X: Any) -> Any:
        """Each row's log density."""
        return self.answer(self._rows(X)).log_density

    def score(self, X: Any, y: Any = None) -> float:
        """The log-likelihood per row."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion on these rows; lower is better."""
        densities = self.score_samples(X)
        return self._bic(float(densities.sum()), self.n_components_, densities.size)

    def aic(self, X: Any) -> float:
        """Akaike's information criterion on these rows; lower is better."""
        return -2 * float(self.score_samples(X).sum()) + 2 * self.n_parameters()

    def _described(self, features: list[str], components: list[Json]) -> Json:
        """The part of `describe` that every mixture has."""
        weighted = zip(self.weights_.tolist(), components, strict=True)
        return {
            "features": features,
            "features_left_out": self.n_features_in_ - len(features),
            "components": [{"weight": weight} | component for weight, component in weighted],
            "bic": [{"n_components": k, "bic": bic} for k, bic in self.bics_.items()],
        }

    def _most_important(self, count: int) -> Array:
        """The positions, in order, of the `count` features that best tell the components apart."""
        importances: Any = self.importances()
        return np.sort(np.argsort(-importances, kind="stable")[:count])

    def _save(self) -> Json:
        return {"weights": self.weights_, "bics": np.array(list(self.bics_.items()))}

    def _restore(self, saved: Saved) -> None:
        weights = saved.array("weights", (None,))
        shares = weights.size and 0 <= weights.min() <= weights.max() <= 1
        require(shares and abs(weights.sum() - 1) < 1e-6, "'weights' are not shares of a whole")
        self._set_weights(weights)
        self.bics_ = {int(k): bic for k, bic in saved.array("bics", (None, 2)).tolist()}
