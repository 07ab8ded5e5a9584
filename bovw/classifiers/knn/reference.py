"""The training rows that queries are compared with, and the local scaling of their distances.

In many dimensions a few rows, the hubs, are near to almost every query, and outvote the rows that
really resemble it. Dividing a distance by the root of the row's own distance from its neighbours
evens that out (Jégou, Harzallah and Schmid, 2007).
"""

from typing import NamedTuple, Self

import numpy as np

from bovw.classifiers.knn.distances import Metric
from bovw.classifiers.knn.search import nearest, row_lengths
from bovw.classifiers.rows import Rows

_COMPARED = 300  # the rows that each is compared with for its radius, which keeps the cost linear
_SHARE = 0.02  # of those, the share that count as its neighbours
_LIMIT = 1.5


class Reference(NamedTuple):
    """Rows to search, with their lengths under `metric` and the factors on distances to them."""

    rows: Rows
    metric: Metric
    lengths: np.ndarray
    stretch: np.ndarray

    @classmethod
    def of(cls, rows: Rows, metric: Metric) -> Self:
        return cls(rows, metric, row_lengths(rows, metric), np.ones(rows.shape[0], np.float32))

    def nearest(
        self, queries: Rows, k: int, apart: tuple[np.ndarray, np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances and numbers of the `k` nearest rows, or of all if they are fewer.

        `apart` numbers the queries and the rows: a query passes over the rows of its own number.
        """
        k = min(k, len(self.lengths))
        return nearest(queries, self.rows, self.lengths, self.metric, k, self.stretch, apart)

    def among_themselves(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the `k` nearest of the others."""
        distances, indices = self.nearest(self.rows, k + 1)
        others = indices != np.arange(len(indices))[:, None]
        others[others.all(axis=1), -1] = False  # a row that its own copies pushed off the list
        return distances[others].reshape(len(others), -1), indices[others].reshape(len(others), -1)

    def locally_scaled(self, groups: np.ndarray) -> Self:
        """With a stretch that is over 1 where rows of different `groups` crowd, and typically 1."""
        # One row stands for its group, or the repeat shots of a few objects would pass for a crowd.
        firsts = np.unique(groups, return_index=True)[1]
        chosen = np.sort(np.random.default_rng(0).permutation(firsts)[:_COMPARED])
        k = max(3, round(_SHARE * len(chosen)))
        few = self.of(self.rows[chosen], self.metric)
        radii = few.nearest(self.rows, k, (groups, groups[chosen]))[0].mean(axis=1)
        known = np.isfinite(radii) & (radii > 0)
        stretch = np.ones(len(radii), np.float32)
        if known.any():
            stretch[known] = np.sqrt(np.median(radii[known]) / radii[known])
        return self._replace(stretch=np.clip(stretch, 1 / _LIMIT, _LIMIT))
