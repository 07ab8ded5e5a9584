"""How training rows are held out: always in whole groups, and evenly from the classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_MOST_FOLDS = 20  # each model then lacks a twentieth of the rows, which costs under a point
_BATCH_ROWS = 512
_UNSCORED, _MIXED = -1, -2  # stand for the class of a group that has none, or several
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples, modulo 1, are spread evenly
_LEAST_SAMPLE = 2000  # held-out rows fix the accuracy to about a point
CHEAP_PRODUCTS = 10**11  # multiplications that take a second or two


def affordable_rows(products_per_row: int) -> int:
    """How many rows are worth scoring, if each costs this many multiplications."""
    return max(_LEAST_SAMPLE, CHEAP_PRODUCTS // products_per_row)


@dataclass(frozen=True)
class Grouping:
    """The group and the class of each training row, both numbered from 0.

    A row is `scorable` if it is in use, and its class still has such a row without its group.
    Groups are dealt to folds by the `keys` of their rows, so the order of the rows changes nothing.
    """

    groups: np.ndarray
    labels: np.ndarray
    scorable: np.ndarray
    keys: np.ndarray
    n_objects: int = 0  # the groups that were found, before any stated ones joined them

    @classmethod
    def of(
        cls, groups: np.ndarray, labels: np.ndarray, in_use: np.ndarray, keys: np.ndarray
    ) -> Self:
        pairs = np.unique(labels[in_use] * len(labels) + groups[in_use])
        groups_per_class = np.bincount(pairs // len(labels), minlength=labels.max() + 1)
        return cls(groups, labels, in_use & (groups_per_class[labels] > 1), keys)

    def subset(self, rows: np.ndarray) -> Self:
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return type(self)(groups, self.labels[rows], self.scorable[rows], self.keys[rows])

    def group_ranks(self) -> np.ndarray:
        """For each row, the place of its group in a fixed shuffle of the groups of its class.

        Groups of several classes, such as patients, are shuffled among themselves. The other
        groups of those classes take the places that are left, so no class falls into one fold.
        """
        order = np.lexsort((self.keys, ~self.scorable))
        firsts = order[np.unique(self.groups[order], return_index=True)[1]]
        strata = np.where(self.scorable, self.labels, _UNSCORED)[firsts]
        strata[self.groups[self.scorable & (self.labels != strata[self.groups])]] = _MIXED
        ranks = _ranks_within(_ranks_within(self.keys[firsts], strata) * _GOLDEN_RATIO % 1, strata)
        mixed = strata[self.groups] == _MIXED
        for label in np.unique(self.labels[mixed]):
            taken, pure = ranks[self.groups[mixed & (self.labels == label)]], strata == label
            ranks[pure] = np.setdiff1d(np.arange(pure.sum() + len(taken)), taken)[ranks[pure]]
        return ranks[self.groups]

    def folds(self) -> np.ndarray:
        """The fold of each row. Each fold takes an equal share of every class.

        Holding out one group alone would shrink just its own class, which then loses close calls.
        """
        return self.group_ranks() % _MOST_FOLDS

    def sample(self, most: int, share: float = 1.0) -> np.ndarray:
        """About `most` scorable rows, in order: whole groups, from each class in turn.

        No class gives more than this `share` of its groups, rounded up.
        """
        ranks, counts = self.group_ranks(), np.zeros(self.labels.max() + 1, int)
        np.maximum.at(counts, self.labels, ranks + 1)
        rows = np.flatnonzero(self.scorable & (ranks < share * counts[self.labels]))
        drawn = rows[np.lexsort((self.groups[rows], ranks[rows]))]
        return np.flatnonzero(self.scorable & np.isin(self.groups, self.groups[drawn[:most]]))

    def batches(self, rows: np.ndarray) -> list[np.ndarray]:
        """The groups that have one of `rows`, one to a line, stacked with others of their size."""
        wanted = np.flatnonzero(np.isin(self.groups, self.groups[rows]))
        order = wanted[np.argsort(self.groups[wanted], kind="stable")]
        sizes = np.bincount(self.groups)[self.groups[order]]
        stacks = [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
        return [
            batch
            for stack in stacks
            for batch in np.array_split(stack, min(len(stack), stack.size // _BATCH_ROWS + 1))
        ]


def _ranks_within(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The place of each value among those of its class."""
    order = np.lexsort((values, classes))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return ranks


def sample_shares(labels: np.ndarray, weights: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Weights for the rows of `sample`, with a sum of 1, that give each class its full weight."""
    own = labels[sample]
    whole, sampled = np.bincount(labels, weights), np.bincount(own, weights[sample])
    shares = weights[sample] * whole[own] / sampled[own]
    return shares / shares.sum()


def effective_count(groups: np.ndarray, weights: np.ndarray | None = None) -> float:
    """How many equal, independent examples these rows are worth (Kish, 1965)."""
    totals = np.bincount(groups, weights).astype(float)
    return float(totals.sum() ** 2 / (totals @ totals)) if len(groups) else 0.0
