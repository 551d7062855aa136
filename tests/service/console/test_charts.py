import numpy as np
import pytest

from service.console import charts, wording


@pytest.mark.parametrize(
    ("values", "marks"),
    [
        ([0, 1], ["0", "0.2", "0.4", "0.6", "0.8", "1"]),
        ([-3, 42], ["−10", "0", "10", "20", "30", "40", "50"]),
        ([120_000, 480_000], ["100k", "200k", "300k", "400k", "500k"]),
    ],
)
def test_axes_end_on_round_numbers(values, marks):
    assert [words for _, words in charts.Axis.covering(np.array(values)).marks()] == marks


@pytest.mark.parametrize("low", [0.0, -5.0, 1e-320, 1e17, -1e299])
@pytest.mark.parametrize("step", [0.0, 1e-12, 3.0, 1e299])
def test_every_point_lies_within_its_plot(low, step):
    points = [[low, low], [low + step, low + step], [np.inf, 0], [0, None]]
    dots = charts.Plot(points).dots(points)
    assert len(dots) == 2
    assert all(0 <= x <= 100 and 0 <= y <= 100 for x, y, _ in dots)


def test_an_ellipse_lies_two_standard_deviations_from_its_mean():
    mean, covariance = np.array([1.0, -2.0]), np.array([[4.0, 1.5], [1.5, 1.0]])
    [ellipse] = charts.outlines([{"mean": mean, "covariance": covariance}])
    offsets = ellipse - mean
    assert (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1) == pytest.approx(4)


def test_bars_share_a_zero():
    drawn = charts.bars([("for", 3.0), ("against", -1.0)])
    assert [(bar.start, bar.width) for bar in drawn] == [(25, 75), (0, 25)]


def test_a_confusion_matrix_is_shaded_within_each_class_and_bounded():
    rare = charts.heat_map("abc", "abc", [[900, 0, 0], [0, 2, 0], [0, 0, 0]], "row")
    assert [cells[k] for k, (_, cells) in enumerate(rare.rows)] == [(900, 8), (2, 8), (0, 0)]
    large = charts.heat_map(range(500), range(500), np.eye(500), "row")
    assert (large.is_cut, len(large.rows), len(large.columns)) == (True, 50, 50)


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0.82, "0.820"), (-12.345, "−12.35"), (48_123.4, "48,123"), (2e-7, "2e−07"), (None, "–")],
)
def test_figures_keep_about_four_digits(value, shown):
    assert wording.figure(value) == shown
