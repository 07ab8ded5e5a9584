"""How much each block of columns says about the labels, judged on held-out groups.

Ridge regression on the joined blocks depends on them only through the kernel K = Σ w_b K_b, where
K_b holds the inner products of block b. Let B be the inverse of K + λ I with the intercept
projected out, and a = B Y. A group g that is left out has the residuals r_g = (B_gg)⁻¹ a_g, so the
held-out error and its gradient in the weights w both have a closed form. A few steps down that
gradient, from equal weights, get the gain without fitting the noise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

_RIDGE = 0.05  # λ, for a kernel whose diagonal averages 1
_LONE_RIDGE = 1.0  # added for a block alone: one about as wide as it is long has an erratic error
_ROUNDS = 6
_STEP = 2.0
_LARGEST_STEP = 0.7  # in the logarithm of a weight
_GROUPS_FOR_HALF_STEP = 50
_CLEAR_LEAD = 2  # standard errors
_WINNERS_SHARE = 0.75
_LEAST_SHARE = 0.5  # of an equal weight: a block with less is not worth its time
_MISSED = 0.05  # the share of the error that a dropped block must save to be taken back
_THRIFT = 1 / 3  # a block that costs eight times as much must have twice the weight
_GROUPS_TO_RANK = 8  # per class; with fewer, a block that seems light may not be
_FOLDS = 4


class _Solution(NamedTuple):
    inverse: np.ndarray  # B
    duals: np.ndarray  # a
    residuals: np.ndarray  # r


class Revisions(NamedTuple):
    """The training images whose held-out answer changes if the weights, too, are blind to them.

    A classifier's held-out answers come from rows that were weighted with the help of all the
    labels, which flatters them. Putting these answers in their place takes that back.
    """

    positions: np.ndarray
    answers: np.ndarray  # places among the sorted classes


@dataclass(frozen=True)
class Comparison:
    """The kernels (n_blocks, n, n) of some training images, with their labels and groups.

    Labels and groups are whole numbers.
    """

    kernels: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    @property
    def is_possible(self) -> bool:
        """Whether two classes would still be there to learn from, with any one group left out."""
        pairs = np.unique([self.labels, self.groups], axis=1)
        return bool((np.bincount(pairs[0]) > 1).sum() > 1)

    def error(self, weights: np.ndarray) -> float:
        """The held-out squared error, with every class counting the same."""
        return float(self._errors_by_group(weights).sum())

    def answers(self, weights: np.ndarray) -> np.ndarray:
        """The label that each image gets while its group is left out."""
        residuals = self._solve(weights).residuals
        level = np.average(residuals, axis=0, weights=self._row_weights)
        return np.unique(self.labels)[(self._targets - residuals + level).argmax(axis=1)]

    def choose_weights(self, most: int | None = None, costs: ArrayLike = 1) -> np.ndarray:
        """Weights that sum to 1. Given `most`, only about that many blocks get any.

        Among blocks of nearly equal weight, those with the lower `costs` are kept.
        """
        weights = np.full(len(self.kernels), 1 / len(self.kernels))
        if not self.is_possible:
            return weights
        n_groups = len(np.unique(self.groups))
        step = _STEP * n_groups / (n_groups + _GROUPS_FOR_HALF_STEP)
        for _ in range(_ROUNDS):
            change = np.clip(-step * self._gradient(weights), -_LARGEST_STEP, _LARGEST_STEP)
            weights = weights * np.exp(change)
            weights /= weights.sum()
        weights = self._favour_clear_winner(weights)
        if most is None:
            return weights
        most *= 1 if n_groups >= _GROUPS_TO_RANK * self._targets.shape[1] else 2
        return self._prune(weights, most, costs)

    def choose_one(self) -> np.ndarray:
        """Weights that put all on the block with the least error, or on the first of equals."""
        options = np.eye(len(self.kernels))
        ridge = _LONE_RIDGE * np.eye(len(self.labels), dtype=np.float32)
        steadied = replace(self, kernels=self.kernels + ridge)
        return options[np.argmin([*map(steadied.error, options)]) if self.is_possible else 0]

    def revisions(self, weights: np.ndarray, rule: Callable[[Self], np.ndarray]) -> Revisions:
        """Apply the `rule` that gave `weights` without each fold in turn, and see what changes."""
        answers = self.answers(weights)
        nested = answers.copy()
        numbers = np.unique(self.groups, return_inverse=True)[1]
        folds = np.random.default_rng(0).permutation(numbers.max() + 1)[numbers] % _FOLDS
        for fold in np.unique(folds):
            blind = rule(self._subset(folds != fold))
            nested[folds == fold] = self.answers(blind)[folds == fold]
        return Revisions(np.flatnonzero(nested != answers), nested[nested != answers])

    def _favour_clear_winner(self, weights: np.ndarray) -> np.ndarray:
        """Give most of the weight to a block that alone beats the mixture, beyond chance.

        When only one block can see the difference between the classes, as between left and right,
        the short steps that suit few groups would leave it drowned by the others.
        """
        winner = self.choose_one()
        gains = self._errors_by_group(weights) - self._errors_by_group(winner)
        is_clear = gains.mean() > _CLEAR_LEAD * gains.std(ddof=1) / np.sqrt(len(gains))
        return weights + _WINNERS_SHARE * (winner - weights) if is_clear else weights

    def _prune(self, weights: np.ndarray, most: int, costs: ArrayLike) -> np.ndarray:
        """Keep the `most` that are best worth their cost, unless another is badly missed.

        A block of a few columns can matter much with little weight, as that is spread over few.
        """
        heavy = weights >= _LEAST_SHARE / len(weights)
        ranking = np.argsort(-(heavy * weights / np.power(costs, _THRIFT)), kind="stable")
        count = min(most, heavy.sum())
        others = (np.append(ranking[: min(count, most - 1)], one) for one in ranking[count:])
        masks = (np.isin(np.arange(len(weights)), kept) for kept in (ranking[:count], *others))
        options = [weights * mask / (weights @ mask) for mask in masks]
        errors = np.array([*map(self.error, options)])
        errors[0] *= 1 - _MISSED
        return options[errors.argmin()]

    def _errors_by_group(self, weights: np.ndarray) -> np.ndarray:
        errors = self._row_weights * np.square(self._solve(weights).residuals).sum(axis=1)
        return np.bincount(np.unique(self.groups, return_inverse=True)[1], errors)

    def _solve(self, weights: np.ndarray) -> _Solution:
        kernel = np.tensordot(weights.astype(np.float32), self.kernels, 1)
        kernel[np.diag_indices_from(kernel)] += _RIDGE / self._row_weights
        root = lapack.strtri(lapack.spotrf(kernel, lower=True)[0], lower=True)[0]
        inverse = root.T @ root
        sums = inverse.sum(axis=0)
        inverse -= np.outer(sums, sums / sums.sum())
        duals = inverse @ self._targets
        return _Solution(inverse, duals, self._divide_by_blocks(inverse, duals))

    def _gradient(self, weights: np.ndarray) -> np.ndarray:
        """Of the logarithm of the error, as weight moves from all the blocks to each one."""
        inverse, duals, residuals = self._solve(weights)
        weighted = residuals * self._row_weights[:, None]
        pulls = self._divide_by_blocks(inverse, weighted)
        within = pulls @ residuals.T * (self.groups[:, None] == self.groups)
        by_kernel = 2 * inverse @ (within @ inverse - pulls @ duals.T)
        slopes = np.tensordot(self.kernels, by_kernel) / (np.vdot(weighted, residuals) + 1e-12)
        return slopes - weights @ slopes

    def _divide_by_blocks(self, inverse: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(B_gg)⁻¹ values_g for every group g."""
        result = np.empty_like(values)
        for stack in self._stacks:
            blocks = inverse[stack[:, :, None], stack[:, None, :]]
            result[stack] = np.linalg.solve(blocks, values[stack])
        return result

    def _subset(self, rows: np.ndarray) -> Self:
        return type(self)(self.kernels[:, rows][:, :, rows], self.labels[rows], self.groups[rows])

    @cached_property
    def _stacks(self) -> list[np.ndarray]:
        """The rows of each group on one line, stacked with the other groups of that size."""
        order = np.argsort(self.groups, kind="stable")
        sizes = np.bincount(self.groups)[self.groups[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]

    @cached_property
    def _targets(self) -> np.ndarray:
        return np.where(self.labels[:, None] == np.unique(self.labels), 1, -1).astype(np.float32)

    @cached_property
    def _row_weights(self) -> np.ndarray:
        rarity = 1 / np.bincount(self.labels)[self.labels]
        return (rarity / rarity.mean()).astype(np.float32)


def unit_kernel(block: np.ndarray) -> tuple[np.ndarray, float]:
    """The inner products of the centred rows, divided by their mean square, and that divisor."""
    centred = block - block.mean(axis=0)
    kernel = centred @ centred.T
    variance = max(float(kernel.diagonal().mean()), 1e-8)
    return kernel / np.float32(variance), variance
