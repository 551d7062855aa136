"""The support vector machine (chapter 7).

Model:     a separating hyperplane in a kernel's feature space, f(x) = Σ αᵢyᵢK(xᵢ, x) + b.
Strategy:  the widest margin: minimise ½‖w‖² + C Σ max(0, 1 − yᵢf(xᵢ)), or allow no violation.
Algorithm: SMO on the dual problem, or for the linear kernel dual coordinate descent, with an
           interior-point method for the problems on which that is slow.
"""

import math
from contextlib import nullcontext
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy import linalg, sparse

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.catalogue import Method
from algorithms.core.density import fastest_form
from algorithms.core.linear import Hyperplanes, Moments, column_moments
from algorithms.core.names import Names
from algorithms.core.params import param
from algorithms.core.progress import portion
from algorithms.core.rows import empty_table
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import Answer, Classifier, kernel_form
from algorithms.core.threads import serial_blas, thread_count
from algorithms.svm import calibration
from algorithms.svm.coordinate import CoordinateDescent, visits
from algorithms.svm.decision import Decision, KernelDecision, LinearDecision, Support
from algorithms.svm.gram import Shift, Space, centre_of
from algorithms.svm.gram_kernels import LINEAR, POLY, RBF, SIGMOID, Kernel
from algorithms.svm.interior import InteriorPoint
from algorithms.svm.machines import Attempt, Solution, record, sides_for, solve_all
from algorithms.svm.pairs import small_pairs
from algorithms.svm.smo import MAX_STEPS, SMO

_FUNCTIONS = {"linear": LINEAR, "poly": POLY, "rbf": RBF, "sigmoid": SIGMOID}
#: A dense problem is small if its Gram matrix costs no more multiplications than this.
_SMALL_WORK = 2e8
#: SMO is the quickest linear solver on a machine with this few rows, or with six for a feature.
_SMO_ROWS = 128
_INTERIOR_FEATURES = 2000
#: Coordinate descent seldom ends within this many iterations.
_FEWEST_DESCENTS = 3
#: An interior-point method may need this many iterations, so a lower `max_iter` rules it out.
_NEWTON_STEPS = 50


def _is_small(X: Matrix) -> bool:
    n, d = X.shape
    return not sparse.issparse(X) and n * n * (d + 30) <= _SMALL_WORK


class SVC(Classifier):
    """A support vector classifier, for two classes or many."""

    facts = Method(
        type="svm",
        title="Support vector machine",
        summary="Separates classes by the widest margin. With a kernel it draws smooth, curved "
        "boundaries on up to some hundred thousand rows; the linear form suits text and any size.",
        chapter=7,
        problem="binary classification",
        kind="discriminative",
        probabilistic="no",
        form="non-linear",
        model="separating hyperplane",
        strategy="maximise the soft margin",
        loss="hinge",
        algorithm="SMO",
        example={"kernel": "rbf", "C": 2.0, "probability": True},
        search_space={"C": [0.3, 1.0, 3.0, 10.0, 30.0], "gamma": ["scale", 0.01, 0.03, 0.1, 0.3]},
        variants=[{"kernel": "linear", "solver": "dual_cd"}, {"kernel": "linear", "C": 1e4}],
    )

    C: float = param(
        1.0, "The cost of violating the margin. Higher fits the rows more closely.", gt=0, le=1e15
    )
    margin: Literal["soft", "hard"] = param(
        "soft", "`hard` allows no violation, ignores `C`, and needs separable classes."
    )
    kernel: Literal["linear", "poly", "rbf", "sigmoid"] = param(
        "rbf", "x·z, (γ x·z + coef0)^degree, exp(−γ‖x − z‖²) or tanh(γ x·z + coef0)."
    )
    gamma: Literal["scale", "auto"] | Annotated[float, Field(gt=0)] = param(
        "scale", "The kernel's γ: `scale` is 1/(features × their variance), `auto` 1/features."
    )
    degree: int = param(3, "The degree of the polynomial kernel.", ge=1, le=50)
    coef0: float = param(0.0, "The constant in the polynomial and sigmoid kernels.")
    probability: bool = param(
        False, "Also give probabilities, calibrated on held-out rows at the cost of extra fits."
    )
    solver: Literal["auto", "smo", "dual_cd"] = param(
        "auto",
        "SMO, or dual coordinate descent, which needs the linear kernel and a soft margin; "
        "`auto` takes it for those unless the rows are few, and turns from either to an "
        "interior-point method where that is quicker.",
    )
    multi_class: Literal["auto", "ovo", "ovr"] = param(
        "auto",
        "A machine for each pair of classes, or for each class against the rest; "
        "`auto` takes pairs, except for the linear kernel on sparse features.",
    )
    tol: float = param(
        1e-3,
        "SMO stops when no optimality condition is violated by more than this, and coordinate "
        "descent when the duality gap is this fraction of the objective.",
        gt=0,
        le=1,
    )
    max_iter: int | None = param(
        None,
        "The most working sets (SMO) or rounds of passes (coordinate descent) for a machine; "
        "by default 1,000 or more, according to the solver and the number of rows.",
        ge=1,
    )
    shrinking: bool = param(True, "Let SMO set aside variables that seem settled at a bound.")
    cache_size: float = param(100.0, "Megabytes for SMO's cache of kernel rows.", ge=0, le=65_536)
    random_state: int | None = param(
        0, "Seeds the order of coordinate descent, and the calibration's folds.", ge=0
    )

    def check_params(self) -> None:
        super().check_params()
        if self.solver == "dual_cd" and (self.kernel, self.margin) != ("linear", "soft"):
            raise ValueError("solver='dual_cd' needs kernel='linear' and margin='soft'.")
        if (self.kernel, self.margin) == ("sigmoid", "hard"):
            raise ValueError(
                "margin='hard' cannot use the sigmoid kernel, which is not positive definite."
            )

    @property
    def gives_probabilities(self) -> bool:
        return self.probability

    @property
    def gives_scores(self) -> bool:
        return True

    def _fit(self, X: Matrix, y: Array, weights: Array | None) -> None:
        X, rng = fastest_form(X), np.random.default_rng(self.random_state)
        moments = column_moments(X, weights)
        self.gamma_ = self._gamma_for(moments)
        weights = np.ones(y.size) if weights is None else weights
        train = partial(self._train, X, y, moments, int(rng.integers(2**31)))

        def held_out_scores(rows: Array) -> Array:
            others = weights.copy()
            others[rows] = 0
            return train(others)[0].scores(kernel_form(X[rows]))

        folds = calibration.folds_of(y, weights, rng) if self.probability else []
        with portion(0, 1 / (1 + len(folds))):
            self._decision, solutions = train(weights)
        with portion(1 / (1 + len(folds)), 1):
            self._slope = calibration.fit_slope(held_out_scores, folds, y, weights)
        record(self._begin("dual objective"), solutions)

    def _gamma_for(self, moments: Moments) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        with np.errstate(over="ignore"):
            variance = float(np.square(moments.deviations).mean() + moments.means.var())
        usable = self.gamma == "scale" and 1e-300 < variance < 1e300
        return 1 / (self.n_features_in_ * (variance if usable else 1.0))

    @property
    def _function(self) -> Kernel:
        return _FUNCTIONS[self.kernel], self.gamma_, float(self.coef0), int(self.degree)

    @property
    def _chooses_solver(self) -> bool:
        return (self.solver, self.kernel, self.margin) == ("auto", "linear", "soft")

    def _descends(self, X: Matrix, rows: int) -> bool:
        """Whether machines of so many rows start with coordinate descent."""
        if not self._chooses_solver:
            return self.solver == "dual_cd"
        return not _is_small(X) or rows > max(_SMO_ROWS, 6 * X.shape[1])

    def _harmless_offset(self, moments: Moments) -> float:
        """How far from the origin the rows may lie before it pays to move them there."""
        if self.kernel == "linear":  # Even a small offset slows coordinate descent.
            return float(linalg.norm(moments.deviations)) / 10
        # The other two kernels depend on where the origin is, so it must not move.
        return 100 / math.sqrt(self.gamma_) if self.kernel == "rbf" else math.inf

    def _train(
        self, X: Matrix, y: Array, moments: Moments, seed: int, weights: Array
    ) -> tuple[Decision, list[Solution]]:
        linear, is_sparse = self.kernel == "linear", sparse.issparse(X)
        # A weight for every word and pair of classes would be huge, and no more accurate.
        pairwise = {"ovo": True, "ovr": False, "auto": not (linear and is_sparse)}[self.multi_class]
        sides = sides_for(self.classes_.size, pairwise)
        rows = 2 * y.size // self.classes_.size if pairwise else y.size
        descend = self._descends(X, rows)
        shift = Shift(centre_of(X, moments.means, self._harmless_offset(moments)))
        space = Space(shift(X), self._function)
        costs = self.C * weights if self.margin == "soft" else np.where(weights > 0, np.inf, 0)
        first = self._descent(space, seed) if descend else self._smo(space, len(sides))
        attempts = self._with_fallback(first, space, rows, descend)
        solved = {}
        if pairwise and len(sides) > 1 and not descend and self.margin == "soft":
            solved = small_pairs(space, y, costs, self.classes_.size, float(self.tol))
        with serial_blas() if descend else nullcontext():
            solutions = solve_all(sides, y, costs, attempts, solved, threaded=not descend)

        bare = descend and not (self._chooses_solver and _is_small(X))
        support = Support.of(solutions, None if bare else X, y)
        intercepts = np.array([solution.intercept for solution in solutions])
        if not linear:
            return KernelDecision(sides, support, intercepts, self._function, shift), solutions
        planes = Hyperplanes(empty_table(X.shape[1], len(sides)), len(sides), moments.deviations)
        for w, s in zip(planes.coef, solutions, strict=True):
            w[:] = space.weighted_sum(s.rows, s.beta) if s.normal is None else s.normal
        planes.intercept[:] = intercepts - np.einsum("mj,j->m", planes.coef, shift.centre)
        return LinearDecision(sides, support, planes), solutions

    def _smo(self, space: Space, machines: int) -> Attempt:
        share = int(self.cache_size * 2**20) // min(machines, thread_count())
        make = partial(SMO, space, tol=float(self.tol), cache_bytes=share, shrinking=self.shrinking)
        return Attempt(make, self.max_iter or 2000 + space.X.shape[0] // 4)

    def _descent(self, space: Space, seed: int) -> Attempt:
        make = partial(CoordinateDescent, space, tol=float(self.tol), seed=seed)
        return Attempt(make, self.max_iter or min(max(10**8 // space.X.shape[0], 1000), 10_000))

    def _with_fallback(self, first: Attempt, space: Space, n: int, descend: bool) -> list[Attempt]:
        """`auto` gives the first solver about as long as an interior-point method would take on n
        rows. Costs are rough nanoseconds; only their ratio matters."""
        d, values = space.X.shape[1], space.X.size / space.X.shape[0]
        if not self._chooses_solver or d > _INTERIOR_FEATURES:
            return [first]
        newton = 30_000 + n * (50 + d + d * d / 50) + d**3 / 100
        iteration = visits(n) * (15 + values / 4) if descend else MAX_STEPS * (30 + n / 4)
        patience = math.ceil(2 * math.log2(n + 1) * newton / iteration)
        if first.max_iter <= max(patience, _NEWTON_STEPS):
            return [first]
        last = Attempt(partial(InteriorPoint, space, tol=float(self.tol)), self.max_iter or 200)
        hopeless = descend and patience <= _FEWEST_DESCENTS
        return [last] if hopeless else [Attempt(first.make, patience), last]

    def answer(self, X: Matrix) -> Answer:
        scores = self._decision.scores(X)
        if self.probability:
            shares = calibration.probabilities(scores, self._slope)
            return Answer(shares.argmax(axis=1), shares, scores)
        labels = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return Answer(labels, None, scores)

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        return self._decision.explain(X, names)

    def describe(self, names: Names) -> Json:
        return {
            "kernel": self.kernel,
            "gamma": None if self.kernel == "linear" else self.gamma_,
            **self._decision.describe(names),
            **self._decision.support.describe(names),
        }

    def importances(self) -> Array | None:
        if not isinstance(self._decision, LinearDecision):
            return None
        moves: Array = np.abs(self.coef_).mean(axis=0) * self._decision.planes.deviations
        return moves

    @property
    def coef_(self) -> Array:
        """w, as (machines, features)."""
        if not isinstance(self._decision, LinearDecision):
            raise AttributeError("Only the linear kernel has coef_.")
        return self._decision.planes.coef

    @property
    def intercept_(self) -> Array:
        """b of each machine."""
        return self._decision.intercepts

    @property
    def support_(self) -> Array:
        """The support vectors' row numbers, ascending."""
        return self._decision.support.rows

    @property
    def support_vectors_(self) -> Matrix:
        if self._decision.support.vectors is None:
            raise AttributeError("Coordinate descent keeps no support_vectors_; see support_.")
        return self._decision.support.vectors

    @property
    def n_support_(self) -> Array:
        """The number of support vectors in each class."""
        return np.bincount(self._decision.support.labels, minlength=self.classes_.size)

    @property
    def dual_coef_(self) -> Array:
        """αy, as (machines, support vectors)."""
        coefficients: Array = self._decision.support.coefficients.toarray()
        return coefficients

    def _save(self) -> Json:
        decision = self._decision
        return {
            "gamma": self.gamma_,
            "slope": self._slope,
            "pairwise": bool(decision.sides.min() >= 0),
            "support": decision.support.save(),
            "decision": decision.save(),
        }

    def _restore(self, saved: Saved) -> None:
        self.gamma_, self._slope = saved.number("gamma"), saved.number("slope")
        require(
            0 < self.gamma_ < np.inf and 0 < self._slope < 1e6, "gamma or slope is out of range"
        )
        n_classes, d, part = self.classes_.size, self.n_features_in_, saved.part("decision")
        pairwise = saved.value("pairwise", bool)
        machines = n_classes * (n_classes - 1) // 2 if pairwise or n_classes == 2 else n_classes
        planes = Hyperplanes.restore(part, d, machines) if self.kernel == "linear" else None
        intercepts = planes.intercept if planes else part.array("intercepts", (machines,))
        support = Support.restore(saved.part("support"), machines, n_classes, d)
        sides = sides_for(n_classes, pairwise)
        if planes:
            self._decision = LinearDecision(sides, support, planes)
        else:
            require(support.vectors is not None, "the support vectors are missing")
            shift = Shift(part.array("centre", (d,)))
            self._decision = KernelDecision(sides, support, intercepts, self._function, shift)
