"""Naive Bayes beside scikit-learn's estimator for each kind of feature."""

from functools import partial

from benchmarks import data
from benchmarks.harness import Case, Target
from benchmarks.sides import explain, fit, model, predict

OURS = model("algorithms:NaiveBayes")
GAUSSIAN = model("sklearn.naive_bayes:GaussianNB")

ROWS = [
    Case(
        work="Gaussian naive Bayes, 500k × 50",
        data=partial(data.linear, 500_000, 50),
        ours=fit(OURS),
        peers={"scikit-learn": fit(GAUSSIAN)},
        must=Target(4),
        goal=Target(10),
    )
]

#: What the data is, its maker, our kind of feature and the peer's class.
_SHAPES = [
    ("100 × 10", partial(data.linear, 100, 10, test=100), "gaussian", "GaussianNB"),
    ("100k × 20", partial(data.linear, 100_000, 20, test=100_000), "gaussian", "GaussianNB"),
    ("1M × 20", partial(data.linear, 1_000_000, 20, test=1_000_000), "gaussian", "GaussianNB"),
    ("wide, 2k × 5k", partial(data.linear, 2000, 5000, test=2000), "gaussian", "GaussianNB"),
    ("100 classes, 100k × 20", partial(data.linear, 100_000, 20, 100), "gaussian", "GaussianNB"),
    (
        "categories, 100k × 20",
        partial(data.categorical, 100_000, 20),
        "categorical",
        "CategoricalNB",
    ),
    (
        "word counts, 100k × 50k",
        partial(data.words, 100_000, 50_000, 20),
        "multinomial",
        "MultinomialNB",
    ),
    ("word presence, 100k × 50k", partial(data.words, 100_000, 50_000), "bernoulli", "BernoulliNB"),
]

SWEEP = [
    Case(
        work=f"{action.__name__}, {shape}",
        data=maker,
        ours=action(model("algorithms:NaiveBayes", numbers=kind)),
        peers={"scikit-learn": action(model(f"sklearn.naive_bayes:{peer}"))},
    )
    for shape, maker, kind, peer in _SHAPES
    for action in (fit, predict)
] + [Case(work="explain, 1k × 20", data=partial(data.linear, 10_000, 20), ours=explain(OURS))]
