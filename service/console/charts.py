"""The geometry of the charts. Templates draw them, in percentages, so that they fit any width."""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from algorithms.core.arrays import Array, Json
from service.pipelines.table.metrics import evenly

Points = Sequence[Sequence[float]] | Array

_TICKS = 5
_LONGEST_LINE = 400
_MOST_HEAT_LABELS = 50
_SHADES = 8
#: Beyond this, the width of an axis would overflow.
_LARGEST = 1e300


def _drawable(points: Points) -> Array:
    """The points whose first two coordinates have a place on an axis."""
    table = np.array(points, float) if len(points) else np.empty((0, 2))
    kept: Array = table[(np.abs(table[:, :2]) < _LARGEST).all(axis=1)]
    return kept


@dataclass(frozen=True)
class Axis:
    #: Round numbers, evenly spaced. The first and the last are its ends.
    ticks: list[float]

    @classmethod
    def covering(cls, values: Array) -> Self:
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
        if high - low <= max(abs(high) * 1e-9, 1 / _LARGEST):
            margin = max(abs(high) / 10, 1.0)
            low, high = low - margin, high + margin
        counts = high - low > 1 and (values == values.round()).all()
        rough = max((high - low) / _TICKS, 1 if counts else 0)
        unit = 10.0 ** math.floor(math.log10(rough))
        steps = (1, 2, 5, 10) if counts else (1, 2, 2.5, 5, 10)
        step = next(unit * size for size in steps if unit * size >= rough * (1 - 1e-9))
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls([k * step for k in range(first, last + 1)])

    def at(self, value: float) -> float:
        """How far along the axis a value lies, in percent."""
        return round((value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]) * 100, 2)

    def marks(self) -> list[tuple[float, str]]:
        """Each tick's place and words."""
        largest = max(map(abs, self.ticks))
        scales = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
        scale, suffix = next((s for s in scales if 10 * s[0] <= largest < 1e12), (1, ""))
        return [
            (self.at(tick), f"{tick / scale:.10g}{suffix}".replace("-", "−") if tick else "0")
            for tick in self.ticks
        ]


class Plot:
    """A pair of axes that hold all the points given."""

    def __init__(self, *series: Points) -> None:
        points = np.vstack([_drawable(each)[:, :2] for each in series])
        self.x, self.y = Axis.covering(points[:, 0]), Axis.covering(points[:, 1])

    def dots(self, points: Points) -> list[tuple[float, float, int]]:
        """Each point from the left and from the top, and its group: a third coordinate, or 0."""
        return [
            (self.x.at(x), round(100 - self.y.at(y), 2), int(group[0]) if group else 0)
            for x, y, *group in _drawable(points).tolist()
        ]

    def line(self, points: Points) -> str:
        return " ".join(f"{x},{y}" for x, y, _ in self.dots(points))


def course(history: Sequence[float], iterations: int) -> Points:
    """A fit's objective against its iteration. A long history was stored thinned out."""
    steps = np.linspace(1, max(iterations, len(history)), len(history)).round()
    kept = evenly(len(history), _LONGEST_LINE)
    return np.column_stack([steps[kept], np.array(history)[kept]])


def outlines(components: Iterable[Json]) -> list[Array]:
    return list(map(_outline, components))


def _outline(component: Json) -> Array:
    """A Gaussian's ellipse at two standard deviations in its first two features.

    With one feature, it is the bell of its weighted density.
    """
    mean, covariance = np.array(component["mean"][:2]), np.array(component["covariance"])[:2, :2]
    if mean.size == 1:
        z, deviation = np.linspace(-3.5, 3.5, 71), math.sqrt(covariance[0, 0])
        density = component["weight"] * np.exp(-z * z / 2) / (deviation * math.sqrt(math.tau))
        return np.column_stack([mean[0] + z * deviation, density])
    variances, directions = np.linalg.eigh(covariance)
    angles = np.linspace(0, math.tau, 73)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    ellipse: Array = mean + 2 * (circle * np.sqrt(variances.clip(0))) @ directions.T
    return ellipse


@dataclass(frozen=True)
class Bar:
    name: Any
    value: float
    #: In percent of the track.
    start: float
    width: float


def bars(pairs: Iterable[tuple[Any, float]]) -> list[Bar]:
    """Bars from a common zero, which negative values move away from the left end."""
    named = list(pairs)
    ends = [0.0, *(value for _, value in named)]
    low, span = min(ends), (max(ends) - min(ends)) / 100 or 1.0
    return [
        Bar(name, value, round((min(value, 0) - low) / span, 2), round(abs(value) / span, 2))
        for name, value in named
    ]


def strongest(weights: Mapping[str, float], most: int) -> list[tuple[str, float]]:
    """The weights furthest from zero, in falling order."""
    top = heapq.nlargest(most, weights.items(), key=lambda pair: abs(pair[1]))
    return sorted(top, key=lambda pair: -pair[1])


def shade(share: float) -> int:
    """A colour's strength for a share from -1 to 1. The root lets small shares show."""
    return round(math.copysign(math.sqrt(abs(share)), share) * _SHADES)


@dataclass(frozen=True)
class HeatMap:
    columns: Sequence[Any]
    #: Each row's label, and its values with their shades.
    rows: list[tuple[Any, list[tuple[float, int]]]]
    is_cut: bool


def heat_map(
    rows: Sequence[Any],
    columns: Sequence[Any],
    matrix: Points,
    against: Literal["row", "largest", "one"],
) -> HeatMap:
    """Each value is shaded by its share of its row's sum, of the largest value, or of 1."""
    most = _MOST_HEAT_LABELS
    values = np.array(matrix[:most])
    sizes = np.abs(values)
    whole = {"row": sizes.sum(axis=1, keepdims=True), "largest": sizes.max(), "one": 1}[against]
    shares = values / np.where(whole, whole, 1)
    shaded = [
        (name, list(zip(own[:most].tolist(), map(shade, share[:most]), strict=True)))
        for name, own, share in zip(rows[:most], values, shares, strict=True)
    ]
    return HeatMap(columns[:most], shaded, max(len(rows), len(columns)) > most)
