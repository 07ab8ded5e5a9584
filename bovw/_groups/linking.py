"""From sketches to groups: link the pairs that clear their bars, and merge the linked."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bovw._errors import BovwError
from bovw._groups.damping import damp, is_dominated
from bovw._groups.neighbors import Neighbors, find_neighbors
from bovw._groups.rule import MOST_NEIGHBORS, Bars, choose_ranks, closeness, set_bars, typical_step
from bovw._groups.sketch import unit

_LEAST_WIDTH = 64  # in fewer dimensions, unrelated rows are often close by chance
_STRICT_MARGIN, _LOOSE_MARGIN = 0.3, 0.11
_DAMPED_REACH = 2.0  # in steps of the undamped rows
_SMALL_SET = 160  # among fewer rows, few directions make more chance pairs: the step doubles
_COHESION = 0.5  # the part of the way from background to bar that a group's mean must reach


class Survey:
    """Two or more distinct sketches, with their neighbours and their groups.

    Attributes
    ----------
    points : the sketches as unit rows, less the `centre`
    neighbors : Neighbors
    ranks : Ranks
    step : the `typical_step` of the points
    leaders : for each point, one point that stands for its group
    """

    def __init__(self, sketches: np.ndarray, labels: np.ndarray | None = None) -> None:
        classes = None if labels is None else _numbers(labels, len(sketches))
        sizes = None if classes is None else np.bincount(classes)[classes]
        self.ranks = choose_ranks(len(sketches), sizes)
        points = unit(sketches.copy())  # or the exposure would count, in rows of pixels
        self.centre = points.mean(axis=0)
        self.points = unit(np.subtract(points, self.centre, out=points))
        self._link(points, 0.0)
        self.step = typical_step(self.neighbors.cosines, self.ranks.near)
        if is_dominated(points):
            self.step *= 2 if len(points) < _SMALL_SET else 1
            # Damping flattens the crowd of look-alikes, but they are no less likely for that.
            self._link(damp(points, len(np.unique(self.leaders))), _DAMPED_REACH * self.step)

    def _link(self, points: np.ndarray, least_margin: float) -> None:
        self.neighbors = find_neighbors(points, min(MOST_NEIGHBORS, len(points) - 1))
        # Where most rows have a likely repeat, a doubtful pair is probably one too.
        share = float(_links(self.neighbors, self._bars(_LOOSE_MARGIN)).any(axis=1).mean())
        margin = _STRICT_MARGIN + share * (_LOOSE_MARGIN - _STRICT_MARGIN)
        self.leaders = _merge(points, self.neighbors, self._bars(max(margin, least_margin)))

    def _bars(self, margin: float) -> Bars:
        return set_bars(self.neighbors.cosines, self.ranks, margin, len(self.centre))


def link_sketches(
    sketches: np.ndarray, labels: ArrayLike | None = None
) -> tuple[np.ndarray, Survey | None]:
    """A group for each sketch, and what was measured, if there was enough to measure."""
    groups, distinct = _first_copies(sketches)
    if len(distinct) < 2 or sketches.shape[1] < _LEAST_WIDTH:
        return groups, None
    survey = Survey(sketches[distinct], None if labels is None else np.asarray(labels)[distinct])
    leaders = np.arange(len(sketches))
    leaders[distinct] = distinct[survey.leaders]
    return leaders[groups], survey


def join_groups(groups: ArrayLike, *others: ArrayLike | None) -> np.ndarray:
    """The finest grouping that splits no group of any of these, numbered as they appear.

    >>> join_groups([5, 5, 3, 4], ["a", "b", "b", "c"]).tolist()
    [0, 0, 0, 1]
    """
    joined = _numbers(groups, len(np.asarray(groups)))
    size = len(joined)
    for other in others:
        if other is not None:
            joined = join_pairs(2 * size, np.c_[joined, size + _numbers(other, size)])[joined]
    return _numbers(joined, size)


def join_pairs(count: int, pairs: np.ndarray) -> np.ndarray:
    """Number `count` things from 0, alike for those that a chain of `pairs` connects."""
    links = sparse.coo_matrix((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _first_copies(sketches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row that equals each row, and all such rows. Empty rows equal nothing."""
    first, filled = np.arange(len(sketches)), np.flatnonzero(sketches.any(axis=1))
    seen: dict[bytes, int] = {}
    first[filled] = [seen.setdefault(sketches[row].tobytes(), row) for row in filled.tolist()]
    return first, np.array(list(seen.values()), int)


def _numbers(names: ArrayLike, count: int) -> np.ndarray:
    """The names, as numbers from 0 in order of appearance."""
    if np.shape(names) != (count,):
        raise BovwError(f"Give one group for each of the {count} images, not {np.shape(names)}.")
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(n, len(numbers)) for n in np.asarray(names).tolist()], int)


def _links(neighbors: Neighbors, bars: Bars) -> np.ndarray:
    bar = np.maximum(bars.bar[:, None], bars.bar[neighbors.positions])
    return closeness(neighbors.cosines) > bar


def _merge(points: np.ndarray, neighbors: Neighbors, bars: Bars) -> np.ndarray:
    """The leader of each point's group. The closest links are followed first.

    Two groups merge only if their members are alike on average, so that a chain of look-alikes
    cannot draw a whole set into one group.
    """
    positions, cosines = neighbors
    ones, ranks = np.nonzero(_links(neighbors, bars))
    pairs = np.c_[ones, positions[ones, ranks]][np.argsort(-cosines[ones, ranks], kind="stable")]
    least = 1 - np.exp(-bars.background - _COHESION * (bars.bar - bars.background))
    leaders, members = list(range(len(points))), [[row] for row in range(len(points))]
    sums = list(points)
    for one, other in pairs.tolist():
        a, b = leaders[one], leaders[other]
        if a == b:
            continue
        mean = sums[a] @ sums[b] / (len(members[a]) * len(members[b]))
        if mean >= (least[one] + least[other]) / 2:
            a, b = (a, b) if len(members[a]) >= len(members[b]) else (b, a)
            sums[a] = sums[a] + sums[b]
            members[a] += members[b]
            for row in members[b]:
                leaders[row] = a
    return np.array(leaders)
