"""Exact ridge regression on class targets, with leave-one-out scores in closed form.

Both forms minimise  sum_i w_i |t_i - W x_i - b|^2 + alpha |W|^2.  With H the hat matrix, the
residuals of a group g under the model fitted without it are (I - H_gg)^-1 r_g. The squared
hinge loss is the same regression on relaxed targets.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import LinAlgError, get_blas_funcs, get_lapack_funcs

from bovw._errors import BovwError
from bovw._runtime.threads import map_blocks, serial_libraries
from bovw.classifiers.calibration import SAMPLE_ROWS
from bovw.classifiers.gram import scatter_matrix
from bovw.classifiers.holdout import Holdout
from bovw.classifiers.rows import Rows, combine, dense, project

_FIRST_ALPHA = 0.3  # times the mean squared distance of a row from the mean row
_STEP = 3.0
_STEPS = range(-7, 7)
_RELAXATIONS = 25
_WORTHWHILE = 0.998  # a step must cut the error to this share


@dataclass(frozen=True)
class Problem:
    """The labels (numbered from 0) and weights of the rows, and how to hold them out."""

    labels: np.ndarray
    classes: int
    weights: np.ndarray
    holdout: Holdout
    hinge: bool = False  # whether scores beyond their targets go unpunished

    @property
    def targets(self) -> np.ndarray:
        """+1 in the column of a row's class and -1 in the others."""
        return np.where(self.labels[:, None] == np.arange(self.classes), 1.0, -1.0)

    def subset(self, rows: np.ndarray) -> Self:
        holdout = self.holdout.subset(rows)
        return replace(self, labels=self.labels[rows], weights=self.weights[rows], holdout=holdout)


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

    def residuals(self, problem: Problem) -> np.ndarray:
        """How far the held-out scores fall short of their targets."""
        signs, scores = problem.targets[self.held], self.held_scores
        return (hinge_targets(scores, signs) if problem.hinge else signs) - scores

    def error(self, problem: Problem) -> float:
        """The weighted mean squared error of the held-out scores."""
        if not len(self.held):
            return 0.0
        squares = self.residuals(problem) ** 2
        return float(np.average(squares.mean(axis=1), weights=problem.weights[self.held]))


class _Factored(NamedTuple):
    """The solver for one alpha, which takes any targets."""

    solve: Callable[[np.ndarray], Solution]
    fitted: Callable[[np.ndarray], np.ndarray]  # the training rows' scores alone


def solve_gram(gram: np.ndarray, problem: Problem, alpha: float | None = None) -> Solution:
    """Fit from the rows' inner products: scores = gram @ coef + intercept.

    Without `alpha`, take the one with the least leave-one-out error.
    """
    scale = float(gram.diagonal().mean())
    factor = partial(_factor_gram, gram, problem.weights, problem.holdout)
    solution = _fit(factor, problem, alpha, scale)
    return _rescore(gram, problem, solution) if problem.hinge else solution


def _factor_gram(
    gram: np.ndarray, weights: np.ndarray, holdout: Holdout, alpha: float
) -> _Factored:
    # With A = gram + alpha / w and u = A^-1 1, I - H is proportional to A^-1 - u u' / sum(u).
    held, ridge = np.flatnonzero(holdout.scorable), alpha / weights
    root = _inverse_root(gram, ridge)
    ones = root @ root.sum(axis=0)
    shift = ones[:, None] / np.sqrt(ones.sum())
    blocks = [
        (batch, _inner(root, batch) - _inner(shift, batch)) for batch in holdout.batches(held)
    ]
    multiply = get_blas_funcs("trmm", [root])

    def dual(targets: np.ndarray) -> np.ndarray:
        centred = (targets - ones @ targets / ones.sum()).astype(root.dtype)
        half = multiply(1, root.T, centred, lower=True)
        return multiply(1, root.T, half, lower=True, trans_a=True)

    def solve(targets: np.ndarray) -> Solution:
        coef, scores = dual(targets), targets.copy()
        for batch, block in blocks:
            scores[batch] -= np.linalg.solve(block, coef[batch])
        return Solution(alpha, coef, ones @ targets / ones.sum(), held, scores[held])

    return _Factored(solve, lambda targets: targets - ridge[:, None] * dual(targets))


def _rescore(gram: np.ndarray, problem: Problem, solution: Solution) -> Solution:
    """Held-out scores for the hinge loss, from each class's support vectors alone.

    The other rows do not hold the model in place when a group leaves. Counting them would
    flatter the scores, most of all when classes are many.
    """
    scores, signs = gram @ solution.coef + solution.intercept, problem.targets
    targets, groups = hinge_targets(scores, signs), problem.holdout.groups

    def rescore(task: slice) -> None:
        rows = np.flatnonzero(np.isin(groups, groups[(scores[:, task] * signs[:, task] < 1)[:, 0]]))
        if problem.holdout.count_groups(rows) > 1:
            part = problem.subset(rows)
            solver = _factor_gram(
                gram[rows].take(rows, 1), part.weights, part.holdout, solution.alpha
            )
            exact = solver.solve(targets[rows, task])
            scores[rows[exact.held], task] = exact.held_scores

    map_blocks(rescore, problem.classes, 1)
    return replace(solution, held_scores=scores[solution.held])


def solve_primal(rows: Rows, mean: np.ndarray, problem: Problem, alpha: float | None) -> Solution:
    """Fit rows that outnumber their columns: scores = (rows - mean) @ coef + intercept."""
    weights = problem.weights
    scatter = scatter_matrix(rows, mean, weights)
    held = problem.holdout.sample(SAMPLE_ROWS)
    batches = problem.holdout.batches(held)

    def factor(alpha: float) -> _Factored:
        root = _inverse_root(scatter, alpha)
        whitener = root.T.astype(rows.dtype)

        def regress(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            intercept = np.average(targets, axis=0, weights=weights)
            moments = centred_combine((targets - intercept) * weights[:, None], rows, mean)
            coef = moments.astype(rows.dtype) @ whitener.T @ whitener
            return coef.T, intercept, project(rows, coef) + (intercept - coef @ mean)

        def solve(targets: np.ndarray) -> Solution:
            coef, intercept, scores = regress(targets)
            for batch in batches:
                white = project(dense(rows[batch.ravel()]) - mean, whitener)
                white = white.reshape(*batch.shape, -1)
                hat = (white @ white.mT + 1 / weights.sum()) * weights[batch][:, None]
                rest = np.eye(batch.shape[1]) - hat
                scores[batch] = targets[batch] - np.linalg.solve(
                    rest, targets[batch] - scores[batch]
                )
            return Solution(alpha, coef, intercept, held, scores[held])

        return _Factored(solve, lambda targets: regress(targets)[2])

    return _fit(factor, problem, alpha, scale=float(scatter.trace() / weights.sum()))


def centred_combine(shares: np.ndarray, rows: Rows, mean: np.ndarray) -> np.ndarray:
    """shares.T @ (rows - mean)."""
    return combine(shares, rows) - np.outer(shares.sum(axis=0).astype(mean.dtype), mean)


def _fit(
    factor: Callable[[float], _Factored], problem: Problem, alpha: float | None, scale: float
) -> Solution:
    """Walk downhill in alpha. A few Cholesky factors cost less than one eigendecomposition."""

    @cache
    def attempt(step: int) -> tuple[float, _Factored | None]:
        try:
            solver = factor(alpha or _FIRST_ALPHA * (scale or 1.0) * _STEP**step)
            return solver.solve(problem.targets).error(problem), solver
        except LinAlgError:  # alpha is lost in the rounding
            return np.inf, None

    step = 0
    with serial_libraries:
        for way in () if alpha else (1, -1):
            while step + way in _STEPS and attempt(step + way)[0] < _WORTHWHILE * attempt(step)[0]:
                step += way
        solver = attempt(step)[1]
        if solver is None:
            raise BovwError(f'alpha={alpha} is too small for these rows. Raise it, or use "auto".')
        return solver.solve(_relax(solver, problem.targets) if problem.hinge else problem.targets)


def _relax(solver: _Factored, signs: np.ndarray) -> np.ndarray:
    """The targets on which ridge regression minimises the squared hinge loss.

    A score beyond its target of +1 or -1 becomes its own target, so it costs nothing. Repeating
    that is projected gradient descent, here with Nesterov's momentum.
    """
    targets = ahead = signs
    for turn in range(_RELAXATIONS):
        previous, targets = targets, hinge_targets(solver.fitted(ahead), signs)
        ahead = targets + turn / (turn + 3) * (targets - previous)
    return targets


def hinge_targets(scores: np.ndarray, signs: np.ndarray) -> np.ndarray:
    return np.where(scores * signs > 1, scores, signs)


def _inverse_root(matrix: np.ndarray, ridge: np.ndarray | float) -> np.ndarray:
    """The R for which R @ R.T inverts matrix + diag(ridge)."""
    shifted = matrix.copy()
    shifted[np.diag_indices_from(shifted)] += ridge
    factorise, invert = get_lapack_funcs(["potrf", "trtri"], [shifted])
    factor, failed = factorise(shifted.T, lower=True, overwrite_a=True)
    if failed:
        raise LinAlgError
    return invert(factor, lower=True, overwrite_c=True)[0].T


def _inner(vectors: np.ndarray, batch: np.ndarray) -> np.ndarray:
    chosen = vectors[batch]
    return chosen @ chosen.mT
