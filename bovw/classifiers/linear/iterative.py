"""Ridge regression by conjugate gradients, for data too large for an exact solution.

A sample of the rows is solved exactly to choose alpha, which depends little on the number of
rows. The same sample shows the data's strongest directions, and so makes the preconditioner.

scikit-learn's `sparse_cg` reads the rows once for each class, without a preconditioner. On 5,000
Fisher vectors of ten classes, one of its fits takes as long as eight of these.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.exceptions import ConvergenceWarning

from bovw._runtime.threads import map_blocks, serial_libraries
from bovw.classifiers.gram import gram_matrix
from bovw.classifiers.linear.problem import Problem, Solution
from bovw.classifiers.linear.ridge import MOST_ALPHA, solve_gram
from bovw.classifiers.rows import Rows, centred_combine, combine, project

Operator = Callable[[np.ndarray], np.ndarray]

_PILOT_ROWS = 3000
_HELD_SHARE = 0.125
_MOST_HELD = 2000
_TOLERANCE = 0.02
_NEWTON_STEPS = 3
_MOST_PASSES = 300
_BLOCK_ROWS = 64  # read from memory for the first product, and from the cache for the second
_TASKS = 16


def solve_iterative(
    rows: Rows, mean: np.ndarray, problem: Problem, alpha: float | None
) -> Solution:
    """Fit all classes at once: scores = (rows - mean) @ coef + intercept."""
    grouping = problem.grouping
    pilot = np.sort(np.random.default_rng(0).permutation(rows.shape[0])[:_PILOT_ROWS])
    pilot_rows = rows[pilot]
    gram = gram_matrix(pilot_rows, mean)
    in_proportion = problem.shares(pilot) * problem.weights.mean() * len(pilot)
    alpha = alpha or solve_gram(gram, replace(problem.subset(pilot), weights=in_proportion)).alpha
    alpha = min(alpha, MOST_ALPHA * problem.weight_unit * (float(gram.diagonal().mean()) or 1.0))

    # Some groups are left out to be scored, and join only the last fit.
    held = grouping.sample(min(_MOST_HELD, int(rows.shape[0] * _HELD_SHARE)), _HELD_SHARE)
    kept = ~np.isin(grouping.groups, grouping.groups[held])
    signs, weights = problem.targets, problem.weights[:, None]
    coef = np.zeros((problem.classes, rows.shape[1]), rows.dtype)
    active = np.ones(signs.shape, bool)
    with serial_libraries:
        smooth = _preconditioner(pilot_rows, mean, gram, alpha * len(pilot) / rows.shape[0])
        # Newton's method for the hinge: refit on the rows that are still short of their targets.
        for _ in range(_NEWTON_STEPS if problem.hinge else 1):
            coef, bias = _fit(rows, signs, weights * active * kept[:, None], alpha, smooth, coef)
            scores = project(rows, coef) + bias
            if problem.hinge:
                active = scores * signs < 1
        coef, bias = _fit(rows, signs, weights * active, alpha, smooth, coef)
        return Solution(alpha, coef.T, bias + coef @ mean, held, scores[held])


def _preconditioner(pilot: Rows, mean: np.ndarray, gram: np.ndarray, alpha: float) -> Operator:
    """Apply (S'S + shift)^-1, up to a factor, for the centred sample S, by Woodbury's identity."""
    # Directions weaker than one row are the sample's own noise, and are left alone.
    shift = alpha + gram.diagonal().mean()
    factor = cho_factor(gram + shift * np.eye(len(gram), dtype=gram.dtype), overwrite_a=True)

    def apply(vectors: np.ndarray) -> np.ndarray:
        shares = cho_solve(factor, project(pilot, vectors) - vectors @ mean, check_finite=False)
        return vectors - centred_combine(shares, pilot, mean)

    return apply


def _fit(
    rows: Rows,
    targets: np.ndarray,
    weights: np.ndarray,
    alpha: float,
    precondition: Operator,
    start: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, one line a class, and the intercepts for uncentred rows.

    Like `targets`, `weights` has a column for each class.
    """
    shares = weights / np.maximum(weights.sum(axis=0), 1e-30)
    offsets = (shares * targets).sum(axis=0)
    means, moments = np.split(combine(np.hstack([shares, (targets - offsets) * weights]), rows), 2)
    scatter = _scatter_product(rows, means, weights.astype(rows.dtype))
    coef = _conjugate_gradients(lambda v: scatter(v) + alpha * v, precondition, moments, start)
    return coef, offsets - np.vecdot(coef, means)


def _scatter_product(rows: Rows, means: np.ndarray, weights: np.ndarray) -> Operator:
    """Multiply each class's line by its weighted scatter matrix, in one pass over the rows."""

    def apply(vectors: np.ndarray) -> np.ndarray:
        offsets = np.vecdot(vectors, means)

        def task(part: slice) -> np.ndarray:
            total, mass = np.zeros_like(vectors), np.zeros_like(offsets)
            for start in range(part.start, part.stop, _BLOCK_ROWS):
                span = slice(start, min(start + _BLOCK_ROWS, part.stop))
                block = rows[span]
                scores = (block @ vectors.T - offsets) * weights[span]
                total += scores.T @ block
                mass += scores.sum(axis=0)
            return total - mass[:, None] * means

        return np.sum(map_blocks(task, len(weights), len(weights) // _TASKS + 1), axis=0)

    return apply


def _conjugate_gradients(
    multiply: Operator, precondition: Operator, goal: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Solve multiply(x) = goal for every line at once; SciPy's `cg` takes one at a time."""
    enough = _TOLERANCE**2 * np.vecdot(goal, precondition(goal)).sum()
    solution = start.copy()
    residual = goal - multiply(start) if start.any() else goal.copy()
    direction, previous = np.zeros_like(goal), np.zeros(len(goal), goal.dtype)
    for _ in range(_MOST_PASSES):
        smoothed = precondition(residual)
        size = np.vecdot(residual, smoothed)
        if size.sum() <= enough:
            return solution
        direction = smoothed + _ratio(size, previous) * direction
        image = multiply(direction)
        step = _ratio(size, np.vecdot(direction, image))
        solution += step * direction
        residual -= step * image
        previous = size
    message = f"LinearClassifier stopped after {_MOST_PASSES} passes. Raise alpha."
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return solution


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)[:, None]
