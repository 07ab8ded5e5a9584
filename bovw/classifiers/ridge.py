"""Exact ridge regression on class targets, with leave-one-out scores in closed form.

Both forms minimise  sum_i w_i |t_i - W x_i - b|^2 + alpha |W|^2.  With H the hat matrix, the
residuals of a group g under the model fitted without it are (I - H_gg)^-1 r_g.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.linalg import LinAlgError, get_lapack_funcs

from bovw._errors import BovwError
from bovw._threads import serial_libraries
from bovw.classifiers.calibration import SAMPLE_ROWS
from bovw.classifiers.gram import scatter_matrix
from bovw.classifiers.holdout import Holdout
from bovw.classifiers.rows import Rows, combine, dense, project

_FIRST_ALPHA = 0.3  # times the mean squared distance of a row from the mean row
_STEP = 3.0
_STEPS = range(-7, 7)
_WORTHWHILE = 0.998  # a step must cut the error to this share


@dataclass(frozen=True)
class Problem:
    """The labels (numbered from 0) and weights of the rows, and how to hold them out."""

    labels: np.ndarray
    classes: int
    weights: np.ndarray
    holdout: Holdout

    @property
    def targets(self) -> np.ndarray:
        """+1 in the column of a row's class and -1 in the others."""
        return np.where(self.labels[:, None] == np.arange(self.classes), 1.0, -1.0)

    def subset(self, rows: np.ndarray) -> Self:
        holdout = self.holdout.subset(rows)
        return type(self)(self.labels[rows], self.classes, self.weights[rows], holdout)


@dataclass(frozen=True)
class Solution:
    """A fitted model, with the scores that the rows numbered `held` get when left out.

    `coef` has one column a class, and a line for each feature or, from `solve_gram`, for each row.
    """

    alpha: float
    coef: np.ndarray
    intercept: np.ndarray
    held: np.ndarray
    held_scores: np.ndarray

    def error(self, problem: Problem) -> float:
        """The weighted mean squared error of the held-out scores."""
        if not len(self.held):
            return 0.0
        squares = (problem.targets[self.held] - self.held_scores) ** 2
        return float(np.average(squares.mean(axis=1), weights=problem.weights[self.held]))


def solve_gram(gram: np.ndarray, problem: Problem, alpha: float | None = None) -> Solution:
    """Fit from the rows' inner products: scores = gram @ coef + intercept.

    Without `alpha`, take the one with the least leave-one-out error.
    """
    targets = problem.targets
    held = np.flatnonzero(problem.holdout.scorable)
    groups = problem.holdout.members(held)

    def solve(alpha: float) -> Solution:
        # With A = gram + alpha / w and u = A^-1 1, I - H is proportional to A^-1 - u u' / sum(u).
        root = _inverse_root(gram, alpha / problem.weights)
        ones = root @ root.sum(axis=0)
        intercept = ones @ targets / ones.sum()
        coef = root @ (root.T @ (targets - intercept).astype(root.dtype))
        shift = ones / np.sqrt(ones.sum())
        residuals = np.zeros_like(targets)
        for batch in _by_size(groups):
            block = _inner(root, batch) - _inner(shift[:, None], batch)
            residuals[batch] = np.linalg.solve(block, coef[batch])
        return Solution(alpha, coef, intercept, held, (targets - residuals)[held])

    return _best(solve, problem, alpha, scale=float(gram.diagonal().mean()))


def solve_primal(rows: Rows, mean: np.ndarray, problem: Problem, alpha: float | None) -> Solution:
    """Fit rows that outnumber their columns: scores = (rows - mean) @ coef + intercept."""
    targets, weights = problem.targets, problem.weights
    intercept = np.average(targets, axis=0, weights=weights)
    scatter = scatter_matrix(rows, mean, weights)
    moments = centred_combine((targets - intercept) * weights[:, None], rows, mean).T
    held = problem.holdout.sample(SAMPLE_ROWS)
    groups = problem.holdout.members(held)

    def solve(alpha: float) -> Solution:
        root = _inverse_root(scatter, alpha)
        coef = root @ (root.T @ moments)
        scores = np.zeros_like(targets)
        for batch in _by_size(groups):
            centred = dense(rows[batch.ravel()]) - mean
            whitened = project(centred, root.T.astype(rows.dtype)).reshape(*batch.shape, -1)
            hat = (whitened @ whitened.mT + 1 / weights.sum()) * weights[batch][:, None]
            residuals = targets[batch] - (centred @ coef + intercept).reshape(*batch.shape, -1)
            scores[batch] = targets[batch] - np.linalg.solve(np.eye(len(hat[0])) - hat, residuals)
        return Solution(alpha, coef, intercept, held, scores[held])

    return _best(solve, problem, alpha, scale=float(scatter.trace() / weights.sum()))


def centred_combine(shares: np.ndarray, rows: Rows, mean: np.ndarray) -> np.ndarray:
    """shares.T @ (rows - mean)."""
    return combine(shares, rows) - np.outer(shares.sum(axis=0).astype(mean.dtype), mean)


def _best(
    solve: Callable[[float], Solution], problem: Problem, alpha: float | None, scale: float
) -> Solution:
    """Walk downhill in alpha. A few Cholesky factors cost less than one eigendecomposition."""

    @cache
    def attempt(step: int) -> tuple[float, Solution | None]:
        try:
            solution = solve(alpha or _FIRST_ALPHA * (scale or 1.0) * _STEP**step)
        except LinAlgError:  # alpha is lost in the rounding
            return np.inf, None
        return solution.error(problem), solution

    step = 0
    with serial_libraries:
        for way in () if alpha else (1, -1):
            while step + way in _STEPS and attempt(step + way)[0] < _WORTHWHILE * attempt(step)[0]:
                step += way
        solution = attempt(step)[1]
    if solution is None:
        raise BovwError(f'alpha={alpha} is too small for these rows. Raise it, or use "auto".')
    return solution


def _inverse_root(matrix: np.ndarray, ridge: np.ndarray | float) -> np.ndarray:
    """The R for which R @ R.T inverts matrix + diag(ridge)."""
    shifted = matrix.copy()
    shifted[np.diag_indices_from(shifted)] += ridge
    factorise, invert = get_lapack_funcs(["potrf", "trtri"], [shifted])
    factor, failed = factorise(shifted.T, lower=True, overwrite_a=True)
    if failed:
        raise LinAlgError
    return invert(factor, lower=True, overwrite_c=True)[0].T


def _by_size(groups: list[np.ndarray]) -> list[np.ndarray]:
    """Stack groups of equal size, a few hundred rows to a stack, to be solved at once."""
    sizes: dict[int, list[np.ndarray]] = {}
    for group in groups:
        sizes.setdefault(len(group), []).append(group)
    return [
        batch
        for size, alike in sizes.items()
        for batch in np.array_split(np.array(alike), min(len(alike), size * len(alike) // 512 + 1))
    ]


def _inner(vectors: np.ndarray, batch: np.ndarray) -> np.ndarray:
    chosen = vectors[batch]
    return chosen @ chosen.mT
