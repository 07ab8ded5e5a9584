"""Held-out hinge scores for the members of a small class, in that class's own column.

Each member makes support vectors of the other classes' rows around it. Left in place, those give
its position away, which flatters a model of many small classes by several points. Dropping them
errs the other way, since no new supports take their place. The truth lies between the two.
"""

import numpy as np

_MOST_GROUPS = 50  # in a larger class, one group hardly decides which rows are supports
_MOST_SUPPORTS = 1500


def is_small(member_groups: np.ndarray, n_supports: int) -> bool:
    return len(np.unique(member_groups)) <= _MOST_GROUPS and n_supports <= _MOST_SUPPORTS


def scores_without(
    out: np.ndarray, coupling: np.ndarray, targets: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """The scores of the rows `out` when they are held out. `coupling` is P, as in `ridge.py`."""
    pulls = coupling @ targets
    flattering = np.linalg.solve(coupling[out][:, out], pulls[out])
    gone = out | ((pulls - flattering @ coupling[out]) * signs < 0)
    if len(np.unique(signs[~gone])) < 2:  # too little would be left to fit
        gone = out
    harsh = np.linalg.solve(coupling[gone][:, gone], pulls[gone])[out[gone]]
    return targets[out] - (flattering + harsh) / 2
