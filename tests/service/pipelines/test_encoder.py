from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from algorithms.core.catalogue import Encoding
from service.errors import Invalid
from service.pipelines.table import encoder as encoders
from service.pipelines.table.encoder import Encoder
from service.pipelines.table.inputs import Surprises
from service.pipelines.table.words import words
from tests.support.api import ORCHARD_FEATURES, orchard
from tests.support.pipelines import dataset_of, trained

CODES = Encoding(scale=False, one_hot=False, text="counts")


def fitted(content, encoding, features=None, **options):
    data = dataset_of(content, **options)
    features = data.frame.columns if features is None else features
    encoder, cells = Encoder.fit(data, features, encoding, sparse_allowed=True)
    return encoder, dense(encoder.encode(cells))


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def encoded(encoder, rows):
    return dense(encoder.encode(encoder.reader.read_rows(rows, Surprises())))


def named(encoder, row):
    features = [feature.name for feature in encoder.features()]
    return dict(zip(features, encoded(encoder, [row])[0].tolist(), strict=True))


@pytest.mark.parametrize("encoding", [Encoding(), CODES])
@pytest.mark.parametrize("n", [40, 400])  # dense, then sparse
def test_rows_of_json_become_the_features_that_training_saw(encoding, n, monkeypatch):
    monkeypatch.setattr(encoders, "BLOCK_ROWS", 32)
    encoder, X = fitted(orchard(n), encoding, ORCHARD_FEATURES)
    assert encoder.makes_sparse == (n == 400)
    rows = orchard(n).select(ORCHARD_FEATURES).with_columns(pl.col("picked").cast(str))
    np.testing.assert_array_equal(encoded(encoder, rows.to_dicts()), X)
    np.testing.assert_array_equal(np.vstack([encoded(encoder, [row]) for row in rows.rows()]), X)


def test_gaps_become_the_mean_and_an_indicator_or_else_nan():
    table = {"t": [1.0, 3.0, None], "wood": ["oak", "elm", None]}
    row = {"t": None, "wood": None}
    assert named(fitted(table, Encoding(scale=False))[0], row) == {
        "t": 2, "t is missing": 1, "wood=elm": 0, "wood=oak": 0, "wood is missing": 1,
    }  # fmt: skip
    assert np.isnan(encoded(fitted(table, CODES)[0], [row])).all()


@pytest.mark.parametrize(("offset", "unit"), [(2e9, 1), (0, 1e300), (0, 1e-300)])
def test_numbers_are_standardised_at_any_size(offset, unit):
    _, X = fitted({"x": offset + unit * np.array([1.0, 2.0, 3.0])}, Encoding())
    np.testing.assert_allclose(X[:, 0], [-(1.5**0.5), 0, 1.5**0.5], atol=1e-6)


def test_a_date_becomes_its_parts():
    encoder, _ = fitted("at\n1969-12-31T23:00:00\n2024-03-02T06:30:00\n", CODES)
    assert named(encoder, {"at": "2024-02-29T18:00:00Z"}) == {
        "at:days_since_1970": 19782.75,
        "at:year": 2024,
        "at:month": 2,
        "at:day": 29,
        "at:weekday": 4,
        "at:hour": 18,
    }


def test_the_parts_of_dates_are_the_calendars_in_any_century():
    moments = [datetime(1, 1, 1) + timedelta(days=k * 1217, hours=k % 24) for k in range(3000)]
    moments += [datetime(1900, 3, 1), datetime(2000, 2, 29), datetime(2370, 1, 1)]
    last = datetime(1969, 12, 31, 23, 59, 59, 500_000)
    _, X = fitted({"at": [*moments, last]}, CODES)
    expected = [[m.year, m.month, m.day, m.isoweekday(), m.hour] for m in (*moments, last)]
    np.testing.assert_array_equal(np.floor(X[:, 1:]), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Win £5, WIN_now!", ["win", "5", "win", "now"]),
        ("Win $5, WIN_now!", ["win", "5", "win", "now"]),
        ("用 Python学习。", ["用", "python", "学", "习", "学习"]),
        ("नमस्ते दुनिया 🙂", ["नमस्ते", "दुनिया", "🙂"]),
    ],
)
def test_text_is_split_by_its_script(text, expected):
    assert words(text) == expected


def test_libsvm_stays_sparse_and_takes_rows_by_index():
    text = "".join(f"{k % 2} {k + 1}:2 5000:{1 + k % 2}\n" for k in range(300))
    encoder, X = fitted(text, Encoding(), [], format="libsvm")
    assert (encoder.makes_sparse, encoder.width) == (True, 301)
    np.testing.assert_array_equal(
        encoded(encoder, [{"5000": 2, "2": 2, "999": 1, "9999": 1}]), X[1:2]
    )
    with pytest.raises(Invalid, match="numbered from 1 to 5000"):
        encoded(encoder, [{"x": 1}])


def test_each_fold_has_an_encoder_of_its_own_rows():
    # Only the code tells the label, and no code stands twice: an honest score is chance.
    table = {"code": [f"c{k}" for k in range(60)], "y": ["a", "b"] * 30}
    model = trained(table, "logistic_regression", target="y", validation={"folds": 3})
    assert model.report.metrics.validation["roc_auc"] == pytest.approx(0.5, abs=0.1)


def test_a_weight_counts_as_copies_and_a_row_without_a_label_as_none():
    table = {"x": ["u", "u", "v", "v", "v"], "y": ["a", "b", "a", "b", None], "w": [3, 1, 0, 2, 9]}
    exact = {"type": "logistic_regression", "penalty": "none"}
    model = trained(table, exact, target="y", weights="w")
    assert model.pipeline.reply([{"x": "u"}])["probabilities"][0] == pytest.approx(
        [0.75, 0.25], abs=1e-3
    )


def test_naive_bayes_learns_from_rows_without_a_label():
    rng = np.random.default_rng(0)
    x = np.concatenate([[-1.0, 0.5, 1.5, 3.0], rng.normal(0, 1, 200), rng.normal(8, 1, 200)])
    table = {"x": x, "y": ["a", "a", "b", "b"] + [None] * 400}
    pipeline = trained(table, "naive_bayes", target="y", validation=None).pipeline
    assert pipeline.reply([[2.0], [8.0]])["predictions"] == ["a", "b"]
