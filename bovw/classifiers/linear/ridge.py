"""Exact ridge regression on class targets, with held-out scores in closed form.

Both forms minimise  sum_i w_i |t_i - W x_i - b|^2 + alpha |W|^2.  The weighted residuals are P t
for a symmetric matrix P, and the residuals of a group g under the model fitted without it are
P_gg^-1 (P t)_g. The squared hinge loss is the same regression on relaxed targets.

scikit-learn's `RidgeCV` holds out single rows only. A single fit of its `LinearSVC` takes 2 times
(tall rows) to 15 times (wide rows) as long as all the alphas and held-out groups take here.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, get_blas_funcs, get_lapack_funcs

from bovw._errors import BovwError
from bovw._runtime.threads import map_blocks, serial_libraries
from bovw.classifiers.folds import Grouping, affordable_rows
from bovw.classifiers.gram import scatter_matrix
from bovw.classifiers.linear.problem import Problem, Solution, hinge_targets
from bovw.classifiers.linear.small_classes import is_small, scores_without
from bovw.classifiers.rows import Rows, centred_combine, combine, dense, project

_FIRST_ALPHA = 0.3  # times the mean squared distance of a row from the mean row
_STEP = 3.0
_STEPS = range(-7, 7)
_RELAXATIONS = 25
_WORTHWHILE = 0.998  # a step must cut the error to this share
_BYSTANDER = 1e-3  # the relative weight of a row that is scored, but should teach nothing
VERY_TALL = 100  # groups a column, from which no one group moves the hinge's targets
MOST_ALPHA = 1e12  # times that distance: more changes no answer, and overflows float32


class _Solver(NamedTuple):
    """The factorised problem for one alpha, which takes any targets t."""

    alpha: float
    weights: np.ndarray
    regress: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # coefficients and intercepts
    weighted_residuals: Callable[[np.ndarray], np.ndarray]  # P t
    held: np.ndarray
    blocks: list[tuple[np.ndarray, np.ndarray]]  # stacks of groups, each with its P_gg

    def solve(self, targets: np.ndarray) -> Solution:
        scores = targets - self._by_group(self.weighted_residuals(targets))
        return Solution(self.alpha, *self.regress(targets), self.held, scores[self.held])

    def fitted(self, targets: np.ndarray) -> np.ndarray:
        return targets - self.weighted_residuals(targets) / self.weights[:, None]

    def influence(self, shares: np.ndarray) -> np.ndarray:
        """How each held row's target moves the sums `shares.T @ held-out residuals`."""
        spread = np.zeros((len(self.weights), shares.shape[1]))
        spread[self.held] = shares
        return self.weighted_residuals(self._by_group(spread))[self.held]

    def _by_group(self, values: np.ndarray) -> np.ndarray:
        solved = np.zeros(values.shape)
        for batch, block in self.blocks:
            solved[batch] = np.linalg.solve(block, values[batch])
        return solved


def solve_gram(gram: np.ndarray, problem: Problem, alpha: float | None = None) -> Solution:
    """Fit from the rows' inner products: scores = gram @ coef + intercept.

    Without `alpha`, take the one with the least held-out error.
    """
    scale = float(np.average(gram.diagonal(), weights=problem.weights))
    factor = partial(_factor_gram, gram, problem.weights, problem.grouping)
    solution = _fit(factor, problem, alpha, scale)
    if not problem.hinge:
        return solution

    def refactor(rows: np.ndarray, part: Problem) -> _Solver:
        return _factor_gram(gram[rows].take(rows, 1), part.weights, part.grouping, solution.alpha)

    return _rescore(refactor, problem, solution, gram @ solution.coef + solution.intercept)


def _factor_gram(
    gram: np.ndarray, weights: np.ndarray, grouping: Grouping, alpha: float
) -> _Solver:
    # With A = gram + alpha / w and u = A^-1 1, P is alpha (A^-1 - u u' / sum(u)).
    held = np.flatnonzero(grouping.scorable)
    root = _inverse_root(gram, alpha / weights)
    ones = root @ root.sum(axis=0)
    shift = ones[:, None] / np.sqrt(ones.sum())
    blocks = [(at, alpha * (_inner(root, at) - _inner(shift, at))) for at in grouping.batches(held)]
    multiply = get_blas_funcs("trmm", [root])

    def regress(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        intercept = ones @ targets / ones.sum()
        half = multiply(1, root.T, (targets - intercept).astype(root.dtype), lower=True)
        return multiply(1, root.T, half, lower=True, trans_a=True), intercept

    return _Solver(alpha, weights, regress, lambda t: alpha * regress(t)[0], held, blocks)


def solve_primal(rows: Rows, mean: np.ndarray, problem: Problem, alpha: float | None) -> Solution:
    """Fit rows that outnumber their columns: scores = (rows - mean) @ coef + intercept."""
    grouping = problem.grouping
    held = grouping.sample(affordable_rows(40 * (rows.shape[1] ** 2 + 1000)))
    scatter = scatter_matrix(rows, mean, problem.weights)
    factor = partial(_factor_primal, rows, mean, scatter, problem, held)
    solution = _fit(factor, problem, alpha, scale=float(scatter.trace() / problem.weights.sum()))
    if not problem.hinge or grouping.groups.max() > VERY_TALL * rows.shape[1]:
        return solution

    def refactor(chosen: np.ndarray, part: Problem) -> _Solver:
        few, asked = rows[chosen], np.flatnonzero(np.isin(chosen, held) & part.grouping.scorable)
        centre = combine(part.weights[:, None] / part.weights.sum(), few)[0]
        spread = scatter_matrix(few, centre, part.weights)
        return _factor_primal(few, centre, spread, part, asked, solution.alpha)

    scores = project(rows, solution.coef.T) + (solution.intercept - mean @ solution.coef)
    return _rescore(refactor, problem, solution, scores)


def _factor_primal(
    rows: Rows,
    mean: np.ndarray,
    scatter: np.ndarray,
    problem: Problem,
    held: np.ndarray,
    alpha: float,
) -> _Solver:
    weights, whitener = problem.weights, _inverse_root(scatter, alpha).T.astype(rows.dtype)

    def regress(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        intercept = np.average(targets, axis=0, weights=weights)
        moments = centred_combine((targets - intercept) * weights[:, None], rows, mean)
        return (moments.astype(rows.dtype) @ whitener.T @ whitener).T, intercept

    def weighted_residuals(targets: np.ndarray) -> np.ndarray:
        coef, intercept = regress(targets)
        return weights[:, None] * (targets - project(rows, coef.T) - (intercept - mean @ coef))

    def block(batch: np.ndarray) -> np.ndarray:
        white = project(dense(rows[batch.ravel()]) - mean, whitener).reshape(*batch.shape, -1)
        hat = (white @ white.mT + 1 / weights.sum()) * weights[batch][:, None]
        return weights[batch][:, :, None] * (np.eye(batch.shape[1]) - hat)

    blocks = [(batch, block(batch)) for batch in problem.grouping.batches(held)]
    return _Solver(alpha, weights, regress, weighted_residuals, held, blocks)


def _rescore(
    factor: Callable[[np.ndarray, Problem], _Solver],
    problem: Problem,
    solution: Solution,
    scores: np.ndarray,
) -> Solution:
    """Held-out scores for the hinge loss, from each class's support vectors alone.

    The targets of the other rows are their fitted `scores`, which the held-out group helped to
    set. Counting them would flatter the model, most of all when classes are many.
    """
    scores, signs, groups = scores.astype(float), problem.targets, problem.grouping.groups
    supports, targets = scores * signs < 1, hinge_targets(scores, signs)

    def rescore(task: slice) -> None:
        support = supports[:, task.start]
        if len(np.unique(groups[support])) > 1:
            rows = np.flatnonzero(np.isin(groups, groups[support]))
            part = problem.subset(rows)
            part = replace(part, weights=part.weights * np.where(support[rows], 1, _BYSTANDER))
            solver = factor(rows, part)
            scores[rows[solver.held], task] = solver.solve(targets[rows, task]).held_scores
            members = groups[rows[solver.held]][signs[rows[solver.held], task.start] > 0]
            if problem.classes > 2 and is_small(members, len(rows)):
                coupling = solver.weighted_residuals(np.eye(len(rows)))
                column = targets[rows, task.start], signs[rows, task.start]
                for out in groups[rows] == np.unique(members)[:, None]:
                    scores[rows[out], task.start] = scores_without(out, coupling, *column)

    if problem.classes == 2:  # the two columns mirror each other
        rescore(slice(1, 2))
        scores[:, 0] = -scores[:, 1]
    else:
        map_blocks(rescore, problem.classes, 1)
    return replace(solution, held_scores=scores[solution.held])


def _fit(
    factor: Callable[[float], _Solver], problem: Problem, alpha: float | None, scale: float
) -> Solution:
    """Walk downhill in alpha. A few Cholesky factors cost less than one eigendecomposition."""
    if not np.isfinite(scale):
        raise BovwError("The rows are too large for their squares to be summed. Scale them down.")
    scale = (scale or 1.0) * problem.weight_unit
    first = min(alpha, MOST_ALPHA * scale) if alpha else _FIRST_ALPHA * scale

    @cache
    def attempt(step: int) -> tuple[float, _Solver | None]:
        try:
            solver = factor(first * _STEP**step)
            return solver.solve(problem.targets).error(problem), solver
        except LinAlgError:  # alpha is lost in the rounding
            return np.inf, None

    steps = [n for n in _STEPS if _FIRST_ALPHA * _STEP**n <= problem.largest_alpha()]
    step = 0
    with serial_libraries:
        for way in () if alpha else (1, -1):
            while step + way in steps and attempt(step + way)[0] < _WORTHWHILE * attempt(step)[0]:
                step += way
        solver = attempt(step)[1]
        if solver is None:
            raise BovwError(f'alpha={alpha} is too small for these rows. Raise it, or use "auto".')
        targets = _relax(solver, problem.targets) if problem.hinge else problem.targets
        influence = solver.influence(problem.class_shares(solver.held))
        return replace(solver.solve(targets), influence=influence)


def _relax(solver: _Solver, signs: np.ndarray) -> np.ndarray:
    """The targets on which ridge regression minimises the squared hinge loss.

    A score beyond its target of +1 or -1 becomes its own target, so it costs nothing. Repeating
    that is projected gradient descent, here with Nesterov's momentum.
    """
    targets = ahead = signs
    for turn in range(_RELAXATIONS):
        previous, targets = targets, hinge_targets(solver.fitted(ahead), signs)
        ahead = targets + turn / (turn + 3) * (targets - previous)
    return targets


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
