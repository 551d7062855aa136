"""Naive Bayes.

Model: P(x, c) = P(c) Πⱼ P(xⱼ | c). Each feature is Gaussian, categorical or Bernoulli given the
class, or is one count of a multinomial; a missing value is left out of the product.
Strategy: maximum likelihood, or maximum posterior probability with the smoothing λ.
Algorithm: counting, P(xⱼ = a | c) = (N(a, c) + λ) / (N(c) + Sⱼλ); and EM, which counts each row
that has no label under every class in proportion to P(c | x).
"""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.catalogue import Encoding, Method
from algorithms.core.em import run_em
from algorithms.core.names import Feature, Names
from algorithms.core.params import library_param, param
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import Answer, Classifier
from algorithms.naive_bayes.description import describe_joint
from algorithms.naive_bayes.estimation import Smoothing, variance_floors
from algorithms.naive_bayes.joint import Joint
from algorithms.naive_bayes.kernels import CATEGORICAL
from algorithms.naive_bayes.layout import KINDS, Kind, Layout, levels_of
from algorithms.naive_bayes.tally import Tally, tally_expected, tally_labelled

_KIND_OF = {"category": "categorical", "word": "multinomial", "indicator": "bernoulli"}
_MOST_PROBABILITIES = 200_000_000


class NaiveBayes(Classifier):
    """A classifier for features of mixed kinds.

    `feature_kinds` names the kind of each column; without it, all are of the kind `numbers`.
    """

    facts = Method(
        type="naive_bayes",
        title="Naive Bayes",
        summary="Learns each feature's distribution in each class in a single pass. A strong "
        "baseline for text and for small tables, which can also learn from rows with no label.",
        chapter=4,
        problem="classification",
        kind="generative",
        probabilistic="yes",
        form=None,
        model="joint distribution, features independent given the class",
        strategy="maximum likelihood or MAP",
        loss="log loss",
        algorithm="counting; EM",
        example={"alpha": 1.0},
        encoding=Encoding(scale=False, one_hot=False, text="counts"),
        search_space={"alpha": (0.03, 0.1, 0.3, 1.0, 3.0), "var_smoothing": (1e-9, 1e-2, 0.3)},
        variants=({"numbers": "categorical"}, {"numbers": "bernoulli", "alpha": 0.0}),
    )
    accepts_nan: ClassVar[bool] = True
    answers_in_blocks: ClassVar[bool] = True

    alpha: float = param(
        1.0,
        "The smoothing λ added to each count: 0 is maximum likelihood, 1 Laplace.",
        ge=0,
        le=1e12,
    )
    prior_alpha: Annotated[float, Field(ge=0, le=1e12)] | None = param(
        None, "The smoothing of the classes' own counts; by default, `alpha`."
    )
    numbers: Kind = param(
        "gaussian",
        "What numeric columns are: measurements (gaussian), counts (multinomial), yes or no "
        "(bernoulli), or a category for each distinct value (categorical).",
    )
    binarize: float = param(0.0, "A Bernoulli feature is a yes when it is above this.")
    var_smoothing: float = param(
        1e-9,
        "The least variance of a class, as a fraction of the column's variance within classes.",
        ge=1e-15,
        le=1e6,
    )
    unlabelled_weight: float = param(
        1.0, "What a row with no label counts for in EM; 0 ignores such rows.", ge=0, le=1e6
    )
    max_iter: int = param(100, "The most iterations of EM.", ge=1, le=1_000_000)
    tol: float = param(1e-5, "EM has converged when its objective per row changes less.", ge=0)
    feature_kinds: Sequence[Kind] | None = library_param()

    def params_for(self, features: Sequence[Feature]) -> Json:
        return {"feature_kinds": [_KIND_OF.get(each.kind, self.numbers) for each in features]}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, X_unlabelled: Any = None) -> Self:
        X, y, weights = self._examples(X, y, sample_weight)
        unlabelled = None
        if X_unlabelled is not None and self.unlabelled_weight > 0:
            unlabelled = self._finite(
                self._validated(X_unlabelled, reset=False, ensure_min_samples=0)
            )
            unlabelled = unlabelled if unlabelled.shape[0] else None
        self._fit(X, y, weights, unlabelled)
        return self

    def _fit(self, X: Matrix, y: Array, weights: Array | None, unlabelled: Matrix = None) -> None:
        layout = self._layout(X, weights, unlabelled)
        labelled = tally_labelled(X, layout, y, weights, self.classes_.size)
        prior_alpha = self.alpha if self.prior_alpha is None else self.prior_alpha
        floors = variance_floors(labelled.spread, self.var_smoothing)
        smoothing = Smoothing(layout, self.alpha, prior_alpha, floors)
        objective = (
            "log posterior per row" if self.alpha or prior_alpha else "log-likelihood per row"
        )
        total = float(labelled.totals.sum())
        if unlabelled is None:
            self._joint = smoothing.estimate(labelled)
            self._begin(objective).step(smoothing.objective(self._joint, labelled) / total, 1.0)
        else:
            self._climb(smoothing, labelled, unlabelled, objective)
        self._counts_per_row = float(labelled.counts.sum(axis=0)[layout.count_slots].sum() / total)

    def _layout(self, X: Matrix, weights: Array | None, unlabelled: Matrix) -> Layout:
        kinds, categories = self._kinds(), []
        if (categorical := np.flatnonzero(kinds == CATEGORICAL)).size:
            tables = [X if weights is None or weights.all() else X[weights > 0]]
            categories = levels_of(tables + [unlabelled] * (unlabelled is not None), categorical)
        layout = Layout.of(kinds, self.binarize, categories)
        if (
            layout.levels.size + 5 * layout.gaussians.size
        ) * self.classes_.size > _MOST_PROBABILITIES:
            raise ValueError(
                f"There are too many features and categories for {self.classes_.size:,} classes; "
                "use fewer of either."
            )
        return layout

    def _kinds(self) -> Array:
        if self.feature_kinds is None:
            return np.full(self.n_features_in_, KINDS.index(self.numbers), np.int8)
        if len(self.feature_kinds) != self.n_features_in_ or {*self.feature_kinds} - {*KINDS}:
            raise ValueError(
                f"feature_kinds must name one of {', '.join(KINDS)} for each of the "
                f"{self.n_features_in_} columns."
            )
        return np.fromiter(map(KINDS.index, self.feature_kinds), np.int8)

    def _climb(self, smoothing: Smoothing, labelled: Tally, X: Matrix, objective: str) -> None:
        """Run EM over the unlabelled rows X, from the model of the labelled ones."""
        weights = np.full(X.shape[0], float(self.unlabelled_weight))
        total = labelled.totals.sum() + weights.sum()

        def expect(joint: Joint) -> tuple[float, Tally]:
            answer: Any = joint.answer(X)
            value = smoothing.objective(joint, labelled) + (weights * answer.log_density).sum()
            return value / total, tally_expected(X, joint.layout, answer.probabilities, weights)

        self._joint, self.training_ = run_em(
            lambda: smoothing.estimate(labelled),
            expect,
            lambda _, expected: smoothing.estimate(labelled + expected),
            objective=objective,
            max_iter=self.max_iter,
            tol=self.tol,
        )

    @property
    def gives_scores(self) -> bool:
        return True

    @property
    def class_prior_(self) -> Array:
        return np.exp(self._joint.log_prior)

    @property
    def theta_(self) -> Array:
        """The means, (classes, Gaussian features)."""
        return self._joint.means

    @property
    def var_(self) -> Array:
        """The variances, (classes, Gaussian features); 0 for a feature that was left out."""
        return self._joint.variances

    def answer(self, X: Matrix) -> Answer:
        """The score is the log odds of the second of two classes, or else log P(x, c)."""
        answer: Any = self._joint.answer(X)
        labels, probabilities, joint, _ = answer
        return Answer(
            labels, probabilities, joint[:, 1] - joint[:, 0] if joint.shape[1] == 2 else joint
        )

    def _positions(self, X: Matrix) -> Array:
        return self._joint.labels(X)

    def predict_joint_log_proba(self, X: Any) -> Any:
        """log P(x, c), less the multinomial coefficient, which is the same for every class."""
        rows = self._rows(X)
        return self._joint.answer(rows).scores

    def predict_log_proba(self, X: Any) -> Any:
        rows = self._rows(X)
        answer: Any = self._joint.answer(rows)
        return answer.scores - answer.log_density[:, None]

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        if self.classes_.size > 2:
            return names.contributions(*self._joint.contributions(X, self.answer(X).predictions))
        against, towards = (self._joint.contributions(X, np.full(X.shape[0], c)) for c in (0, 1))
        return names.contributions(towards[0] - against[0], towards[1] - against[1])

    def importances(self) -> Array:
        return self._joint.information(self._counts_per_row)

    def describe(self, names: Names) -> Json:
        labels = list(names.labels) or self.classes_.tolist()
        return {"classes": labels} | describe_joint(self._joint, self.importances(), names)

    def _save(self) -> Json:
        return self._joint.save() | {"counts_per_row": self._counts_per_row}

    def _restore(self, saved: Saved) -> None:
        self._joint = Joint.restore(saved, self.n_features_in_, self.classes_.size)
        self._counts_per_row = saved.number("counts_per_row")
        require(0 <= self._counts_per_row < 1e300, "'counts_per_row' is out of range")
