"""The Gaussian mixture.

Model: P(x) = Σₖ πₖ N(x | μₖ, Σₖ), where the component k that drew a row is hidden.
Strategy: maximum likelihood, or maximum posterior probability under conjugate priors.
Algorithm: EM. The E step gives each row's responsibilities γₖ ∝ πₖ N(x | μₖ, Σₖ), and the M step
sets πₖ, μₖ and Σₖ to the share, mean and covariance of the rows weighted by γₖ.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.catalogue import Encoding
from algorithms.core.names import Feature, Names
from algorithms.core.params import library_param, param
from algorithms.core.saved import Saved
from algorithms.core.tabular import Answer
from algorithms.mixture.base import Mixture, Steps, given_array, log_of, mixture_facts
from algorithms.mixture.covariance import FORMS, CovarianceType
from algorithms.mixture.gaussians import Gaussians, Prior
from algorithms.mixture.moments import Moments, Scatter, dense
from algorithms.mixture.starts import starting_gaussians

Numbers = list[float] | list[list[float]] | list[list[list[float]]]

_MOST_NUMBERS = 50_000_000
_FEATURES_SHOWN = 50
#: The variance of a number that is known only to the nearest whole one.
_INDICATOR_FLOOR = 1 / 12


class _GaussianSteps(Steps[Gaussians, Moments]):
    def __init__(self, spec: "GaussianMixture", X: Matrix, weights: Array) -> None:
        self.spec, self.X, self.weights = spec, X, weights
        self.form = FORMS[spec.covariance_type]
        self.scatter = Scatter.of(X, weights)
        # Most indicators are constant within a component. With the usual floor, each would add a
        # spike to its density that outweighs all the measured columns.
        for least in (self.scatter.floors, self.scatter.variances):
            np.maximum.at(least, np.array(spec.indicator_features or (), np.intp), _INDICATOR_FLOOR)
        pseudocounts = spec.mean_pseudocount, spec.covariance_pseudocount
        self.prior = Prior(*pseudocounts) if any(pseudocounts) else None

    def start(self, k: int, rng: np.random.Generator) -> tuple[Array, Gaussians]:
        spec, kind, d = self.spec, self.spec.covariance_type, self.X.shape[1]
        if self.form.correlated and k * d * d > _MOST_NUMBERS:
            raise ValueError(
                f"'{kind}' covariances of {d:,} features are too large to hold; "
                "use fewer features, or covariance_type 'diag'."
            )
        if spec.means_init is None:
            shares, gaussians = starting_gaussians(self.X, self.weights, k, kind, self.scatter, rng)
        else:
            means = given_array("means_init", spec.means_init, (k, d))
            shares, gaussians = np.full(k, 1 / k), Gaussians.broad(kind, means, self.scatter)
        for name in ("covariances_init", "precisions_init"):
            if (values := getattr(spec, name)) is not None:
                matrices = given_array(name, values, self.form.shape(k, d))
                gaussians = Gaussians.given(kind, gaussians.means, matrices)
                if name == "precisions_init":
                    gaussians = Gaussians(kind, gaussians.means, self.form.invert(matrices))
        return shares, gaussians

    def expect(self, weights: Array, components: Gaussians) -> tuple[float, Array, Moments]:
        moments = components.expect(self.X, self.weights, log_of(weights))
        return moments.log_likelihood, moments.counts, moments

    def maximise(self, components: Gaussians, statistics: Moments) -> Gaussians:
        return components.maximise(statistics, self.scatter, self.prior, self.spec.reg_covar)

    def log_prior(self, components: Gaussians) -> float:
        return components.log_prior(self.scatter, self.prior) if self.prior else 0.0

    def distance(self, before: Gaussians, after: Gaussians) -> float:
        return before.distance(after)


class GaussianMixture(Mixture):
    """Clusters and a density for rows of numbers.

    Args:
        indicator_features: The positions of the columns that only say whether something is so.
    """

    facts = mixture_facts(
        type="gmm",
        title="Gaussian mixture",
        summary="Finds overlapping clusters in rows of numbers, with no target. It gives each "
        "row's probability of belonging to each, and a density that shows unusual rows.",
        example={"n_components": 2, "covariance_type": "full"},
        encoding=Encoding(scale=False, max_words=100, min_category_rows=30),
        search_space={"covariance_type": ("full", "tied", "diag", "spherical")},
        variants=(
            {"n_components": 2, "covariance_type": "diag", "mean_pseudocount": 1.0},
            {"n_components": 3, "covariance_type": "tied", "stop_on": "parameters", "tol": 1e-2},
            {"n_components": 2, "covariance_type": "spherical", "n_init": 2},
        ),
    )

    covariance_type: CovarianceType = param(
        "full",
        "A covariance matrix for each component (full), one that all share (tied), a variance for "
        "each component and column (diag), or one variance for each component (spherical).",
    )
    means_init: list[list[float]] | list[float] | None = param(
        None, "Starting means, a row for each component, in place of k-means++."
    )
    covariances_init: Numbers | None = param(
        None, "Starting covariances, in the shape that `covariance_type` gives them."
    )
    precisions_init: Numbers | None = param(None, "The same start, given as inverse covariances.")
    mean_pseudocount: float = param(
        0.0, "A prior on the means: imaginary rows at the data's mean.", ge=0, le=1e12
    )
    covariance_pseudocount: float = param(
        0.0,
        "A prior on the covariances: imaginary rows that vary as much as a component would if all "
        "were equally wide. It keeps a component from closing on a few rows.",
        ge=0,
        le=1e12,
    )
    reg_covar: float = param(
        0.0, "Added to every variance, in the data's units squared.", ge=0, le=1e100
    )

    indicator_features: Sequence[int] | None = library_param()

    def params_for(self, features: Sequence[Feature]) -> Json:
        found = [j for j, feature in enumerate(features) if feature.kind in ("indicator", "word")]
        return {"indicator_features": found}

    def check_params(self) -> None:
        super().check_params()
        given = [self.covariances_init is not None, self.precisions_init is not None]
        if all(given):
            raise ValueError("Give covariances_init or precisions_init, not both.")
        if any(given) and self._given_size() is None:
            raise ValueError("Starting covariances need a number for n_components, or means_init.")

    def _steps(self, X: Matrix, weights: Array) -> _GaussianSteps:
        return _GaussianSteps(self, X, weights)

    def _given_means(self) -> Any:
        return self.means_init

    def _component_parameters(self, k: int) -> int:
        d = self.n_features_in_
        return k * d + FORMS[self.covariance_type].n_parameters(k, d)

    def _rows_needed(self) -> int:
        return FORMS[self.covariance_type].rows_needed(self.n_features_in_)

    def _adopt(self, components: Gaussians) -> None:
        self._gaussians = components
        self.means_, self.covariances_ = components.means, components.covariances

    def _findings(self, steps: Any) -> list[str]:
        singular = (
            "A component's covariance is singular, because its rows are too few, or are constant "
            "or collinear in some columns. It was widened to a floor, so the density there is "
            "somewhat arbitrary; use fewer components or features, or set covariance_pseudocount."
        )
        return [singular] if self._gaussians.floored else []

    def answer(self, X: Matrix) -> Answer:
        return self._gaussians.answer(X, self._log_weights)

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        """Each column's part in log πₖ N(x | μₖ, Σₖ), for the row's own component k."""
        components = self.answer(X).predictions
        base = (self._log_weights + self._gaussians.peaks)[components]
        return names.contributions(base, self._gaussians.terms(dense(X), components))

    def importances(self) -> Array:
        """The share of each feature's variance that lies between the components."""
        gaussians, weights = self._gaussians, self.weights_
        gaps = (self.means_ - weights @ self.means_).clip(-1e150, 1e150)
        between = weights @ gaps**2
        shares: Array = between / (between + weights @ gaussians.form.variances(gaussians.spreads))
        return shares

    def describe(self, names: Names) -> Json:
        shown = self._most_important(_FEATURES_SHOWN)
        features = [names.features[position].name for position in shown]
        components = self._gaussians.describe(shown)
        return {"covariance_type": self.covariance_type} | self._described(features, components)

    def _save(self) -> Json:
        return super()._save() | self._gaussians.save()

    def _restore(self, saved: Saved) -> None:
        super()._restore(saved)
        size = self.n_components_, self.n_features_in_
        self._adopt(Gaussians.restore(saved, self.covariance_type, *size))
