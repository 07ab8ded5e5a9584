"""Local scaling of distances.

In many dimensions a few rows, the hubs, are near to almost every query, and outvote the rows that
really resemble it. Dividing a distance by the root of the row's own distance from its neighbours
evens that out (Jégou, Harzallah and Schmid, 2007).
"""

import numpy as np

from bovw.classifiers.folds import Grouping
from bovw.classifiers.knn.distances import Metric
from bovw.classifiers.knn.neighbors import nearest
from bovw.classifiers.rows import Rows

_REFERENCES = 300  # the rows that each is compared with, which keeps the cost linear
_SHARE = 0.02  # of those, the share that count as its neighbours
_LIMIT = 1.5


def hub_stretch(rows: Rows, lengths: np.ndarray, metric: Metric, grouping: Grouping) -> np.ndarray:
    """The factor on distances to each row: over 1 where rows are crowded, and typically 1."""
    chosen = np.sort(np.random.default_rng(0).permutation(len(lengths))[:_REFERENCES])
    k = min(len(chosen), max(3, round(_SHARE * len(chosen))))
    groups = grouping.groups, grouping.groups[chosen]
    distances, _ = nearest(
        rows, rows[chosen], lengths[chosen], metric, k, np.ones(len(chosen)), groups
    )
    radii = distances.mean(axis=1)
    known = np.isfinite(radii) & (radii > 0)
    stretch = np.ones(len(radii), np.float32)
    if known.any():
        stretch[known] = np.sqrt(np.median(radii[known]) / radii[known])
    return np.clip(stretch, 1 / _LIMIT, _LIMIT)
