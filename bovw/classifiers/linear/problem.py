"""What the solvers are given and what they return, and the levelling of the intercepts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bovw.classifiers.folds import Grouping, effective_count, sample_shares


@dataclass(frozen=True)
class Problem:
    """The classes, groups and weights of the rows."""

    grouping: Grouping
    classes: int
    weights: np.ndarray
    hinge: bool = False  # whether scores beyond their targets go unpunished

    @property
    def targets(self) -> np.ndarray:
        """+1 in the column of a row's class and -1 in the others."""
        return np.where(self.grouping.labels[:, None] == np.arange(self.classes), 1.0, -1.0)

    @property
    def weight_unit(self) -> float:
        """What "auto" scales alpha by: 1 for weights that could be counts of repeated rows."""
        mean = float(self.weights[self.weights > 1e-9 * self.weights.max()].mean())
        return mean / min(max(mean, 1), 5)

    def largest_alpha(self) -> float:
        """How far "auto" may go, in mean squared distances of a row from the mean row.

        A large alpha leaves little but the intercepts. The heaviest class then wins every time,
        or with equal weights the class that the errors of a few held-out groups happen to favour.
        """
        totals = np.bincount(self.grouping.labels, self.weights)
        if totals.max() > 1.5 * totals[totals > 1e-9 * totals.max()].min():
            return 0.5
        return max(1.0, effective_count(self.grouping.groups, self.weights) / 20)

    def subset(self, rows: np.ndarray) -> Self:
        return replace(self, grouping=self.grouping.subset(rows), weights=self.weights[rows])

    def shares(self, held: np.ndarray) -> np.ndarray:
        """The weights of the rows `held` in an average over all rows."""
        return sample_shares(self.grouping.labels, self.weights, held)

    def class_shares(self, held: np.ndarray) -> np.ndarray:
        """The same weights, each in the column of its row's class."""
        return self.shares(held)[:, None] * (self.targets[held] > 0)


@dataclass(frozen=True)
class Solution:
    """A fitted model, with the scores that the rows numbered `held` get when left out.

    `coef` has one column a class, and a line for each feature or, from `solve_gram`, for each row.
    `influence[i, c]` is how much the target of held row i adds to the weighted sum of the held-out
    residuals of class c. It is None if the held rows were all left out at once.
    """

    alpha: float
    coef: np.ndarray
    intercept: np.ndarray
    held: np.ndarray
    held_scores: np.ndarray
    influence: np.ndarray | None = None

    def residuals(self, problem: Problem) -> np.ndarray:
        """How far the held-out scores fall short of their targets."""
        signs, scores = problem.targets[self.held], self.held_scores
        return (hinge_targets(scores, signs) if problem.hinge else signs) - scores

    def error(self, problem: Problem) -> float:
        """The weighted mean squared error of the held-out scores."""
        return float(problem.shares(self.held) @ (self.residuals(problem) ** 2).mean(axis=1))

    def level(self, problem: Problem) -> np.ndarray:
        """The shift of the intercepts after which no class is under-scored on held-out rows."""
        return problem.shares(self.held) @ self.residuals(problem)

    def levels_without_own_group(self, problem: Problem) -> np.ndarray:
        """For each held row, the `level` that would have been found without its group.

        Leaving a group out shrinks its class, which tilts the scores against it: random labels
        would score far below chance. Levelling that smaller model in its turn undoes the tilt.
        """
        shares, residuals = problem.class_shares(self.held), self.residuals(problem)
        influence = shares if self.influence is None else self.influence
        groups = np.unique(problem.grouping.groups[self.held], return_inverse=True)[1]
        whole = shares.sum(axis=0)
        rest = whole - _group_sums(shares, groups)
        regrown = np.divide(whole, rest, out=np.zeros_like(rest), where=rest > 1e-9 * whole)
        own = np.vecdot(regrown, influence)[:, None] * residuals
        return regrown @ (shares.T @ residuals) - _group_sums(own, groups)


def hinge_targets(scores: np.ndarray, signs: np.ndarray) -> np.ndarray:
    return np.where(scores * signs > 1, scores, signs)


def _group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each line of `values`, the sum of the lines of its group."""
    sums = np.zeros(values.shape)
    np.add.at(sums, groups, values)
    return sums[groups]
