"""A compact space, in which the ways that images of one class differ count for little.

The rows are projected on their principal axes, and then divided by the root of their covariance
within the classes (Hatch, Kajarekar and Stolcke, 2006). scikit-learn's `PCA` would take several
times as long on rows this wide, and could not be refitted cheaply for each fold.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from bovw._runtime.kernels import kernel
from bovw._runtime.threads import serial_libraries
from bovw._saved import check_shape
from bovw.classifiers.gram import gram_matrix
from bovw.classifiers.rows import Rows, centred_combine, class_sums, combine, is_empty, project

_AXIS_ROWS = 2000  # the rows that the principal axes are learned from
_SHRINKAGE = 0.1  # of the mean variance within classes, added to that of every direction
_ROUNDING = 1e-5  # a variance below this share of the largest is rounding error
_SPARE = 2  # axes for each one that is kept, from which each fold picks its own


@dataclass(frozen=True)
class Whitening:
    """The map from a row x to the direction of `axes @ x - offset`. An empty row stays empty."""

    axes: np.ndarray  # float16, which halves the file and changes a cosine by about 1e-5
    offset: np.ndarray

    def __post_init__(self) -> None:
        check_shape(self, self.axes.shape[:1], "offset")

    @cached_property
    def matrix(self) -> np.ndarray:
        return self.axes.astype(np.float32)

    def apply(self, rows: Rows) -> np.ndarray:
        return _directions(project(rows, self.matrix) - self.offset, ~is_empty(rows))

    def pull_back(self, coefficients: np.ndarray, row: np.ndarray) -> tuple[np.ndarray, float]:
        """The coefficients and bias that give `row` the score of its image under `coefficients`."""
        scaled = coefficients / (np.linalg.norm(self.matrix @ row - self.offset) or 1)
        return scaled @ self.matrix, -float(scaled @ self.offset)


@dataclass(frozen=True)
class PrincipalRows:
    """Training rows as `coordinates` on their principal axes, which owe nothing to the labels."""

    coordinates: np.ndarray
    filled: np.ndarray  # the rows that are not empty
    n_components: int
    sample: Rows
    mean: np.ndarray
    mixtures: np.ndarray  # the axes are mixtures.T @ (sample - mean)

    @classmethod
    def of(cls, rows: Rows, n_components: int) -> Self:
        filled = ~is_empty(rows)
        order = np.random.default_rng(0).permutation(len(filled))
        chosen = np.sort(order[np.argsort(~filled[order], kind="stable")][:_AXIS_ROWS])
        whole = len(chosen) == len(filled)
        sample = rows if whole else rows[chosen]
        mean = combine(filled[chosen, None] / max(1, filled[chosen].sum()), sample)[0]
        with serial_libraries:
            gram = gram_matrix(sample, mean) * np.outer(filled[chosen], filled[chosen])
            variances, vectors = _strongest(gram, _SPARE * n_components)
            mixtures, coordinates = vectors / np.sqrt(variances), vectors * np.sqrt(variances)
            if not whole:
                axes = centred_combine(mixtures, sample, mean)
                coordinates = project(rows, axes) - axes @ mean
        return cls(coordinates, filled, n_components, sample, mean, mixtures)

    def whiten(self, labels: np.ndarray) -> tuple[Whitening, np.ndarray]:
        """The map that all the rows teach, and the rows in its space."""
        with serial_libraries:
            centre, matrix = self._learn(labels, self.filled)
            axes = centred_combine(self.mixtures @ matrix, self.sample, self.mean)
            scale = np.abs(axes).max() or 1
            axes = (axes / scale).astype(np.float16)
            offset = axes.astype(np.float32) @ self.mean + centre @ matrix / scale
            rows = _directions((self.coordinates - centre) @ matrix, self.filled)
        return Whitening(axes, offset.astype(np.float32)), rows

    def whitened_by(self, labels: np.ndarray, taught: np.ndarray) -> np.ndarray:
        """All the rows, in the space that is learned from just those that are `taught`."""
        centre, matrix = self._learn(labels, taught & self.filled)
        return _directions((self.coordinates - centre) @ matrix, self.filled)

    def _learn(self, labels: np.ndarray, taught: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centre of the `taught` coordinates, and the matrix that whitens them."""
        rows, labels = self.coordinates[taught], labels[taught]
        centre = rows.sum(axis=0) / max(1, len(rows))
        rows -= centre
        # Axes that lean towards a held-out row would treat it unlike a new one.
        axes = _strongest(rows.T @ rows, self.n_components)[1]
        return centre, axes @ _within_class_whitener(rows @ axes, labels)


def _within_class_whitener(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The matrix after which centred `rows` vary about equally in all directions within classes."""
    identity = np.eye(rows.shape[1], dtype=rows.dtype)
    if not rows.any():
        return identity
    sizes = np.bincount(labels)
    means = class_sums(rows, labels, 1 / sizes[labels], len(sizes)).astype(rows.dtype)
    deviations = rows - means[labels]
    scatter = deviations.T @ deviations
    floor = (_SHRINKAGE * scatter.trace() + _ROUNDING * np.vdot(rows, rows)) / len(scatter)
    return solve_triangular(np.linalg.cholesky(scatter + floor * identity), identity, lower=True).T


def _strongest(matrix: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues, at least one, and their vectors as columns."""
    values, vectors = _eigh(matrix)
    count = np.clip(np.count_nonzero(values > _ROUNDING * values[-1]), 1, most)
    return np.maximum(values[-count:], 1e-30), np.ascontiguousarray(vectors[:, -count:])


@kernel
def _eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """SciPy's holds the GIL, so that the folds would take turns, and NumPy's works in float64."""
    return np.linalg.eigh(matrix)


def _directions(rows: np.ndarray, filled: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1)
    return (rows * (filled / np.where(lengths > 0, lengths, 1))[:, None]).astype(np.float32)
