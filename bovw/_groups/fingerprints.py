"""What a model keeps of its training rows, to know them again."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bovw._groups.linking import Survey
from bovw._groups.neighbors import find_neighbors
from bovw._groups.rule import MOST_NEIGHBORS, stands_out
from bovw._groups.sketch import WIDTH, unit
from bovw._saved import check_shape


@dataclass(frozen=True, eq=False, repr=False)
class Fingerprints:
    """The sketch of each distinct training row, at a byte a value: 1 kB an image.

    Attributes
    ----------
    factors : array of shape (n_features,)
        For `sketch`.
    centre : array of shape (width,)
        The mean sketch.
    points : int8 array of shape (n_rows, width)
    group_sizes : int array of shape (n_rows,)
    rank : int
    step : float
        The near rank and its `typical_step`, among the training rows.
    """

    factors: np.ndarray
    centre: np.ndarray
    points: np.ndarray
    group_sizes: np.ndarray
    rank: int
    step: float

    def __post_init__(self) -> None:
        width, count = min(self.factors.size, WIDTH), max(1, len(self.points))
        check_shape(self, (self.factors.size,), "factors")
        check_shape(self, (width,), "centre")
        check_shape(self, (count, width), "points")
        check_shape(self, (count,), "group_sizes")

    @classmethod
    def of(cls, factors: np.ndarray, survey: Survey) -> Self:
        scales = 127 / np.maximum(np.abs(survey.points).max(axis=1, keepdims=True), 1e-6)
        points = np.rint(survey.points * scales).astype(np.int8)
        sizes = np.bincount(survey.leaders)[survey.leaders]
        return cls(factors, survey.centre, points, sizes, survey.ranks.near, survey.step)

    def repeated_by(self, sketches: np.ndarray, caution: float = 1.0) -> np.ndarray:
        """Which of these sketches repeat a training row, by `caution` times the usual margin."""
        known, new = unit(self.points.astype(np.float32)), unit(unit(sketches.copy()) - self.centre)
        positions, cosines = find_neighbors(known, min(MOST_NEIGHBORS, len(known)), new)
        shots = self.group_sizes[positions[:, 0]]
        found = stands_out(cosines, self.rank, shots, self.step, len(self.centre), caution)
        return found & sketches.any(axis=1)
