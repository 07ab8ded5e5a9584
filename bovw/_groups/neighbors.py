"""The nearest neighbours of every row, in about linear time."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bovw._groups.sketch import unit
from bovw._runtime.threads import map_blocks

_EXACT_ROWS = 3000
_CELL_ROWS = 256
_PROBES = 5  # a row can be found from this many cells
_ROUNDS = 2
_BLOCK_ROWS = 512


class Neighbors(NamedTuple):
    """For each row, the positions of its nearest rows and their cosines, the nearest first."""

    positions: np.ndarray
    cosines: np.ndarray


def _nearest(cosines: np.ndarray, count: int) -> Neighbors:
    """The `count` largest of each line of a table of cosines."""
    positions = np.argpartition(cosines, -count, axis=1)[:, -count:]
    largest = np.take_along_axis(cosines, positions, 1)
    order = np.argsort(-largest, axis=1)
    return Neighbors(*(np.take_along_axis(each, order, 1) for each in (positions, largest)))


def find_neighbors(points: np.ndarray, count: int, queries: np.ndarray | None = None) -> Neighbors:
    """The `count` of the unit rows `points` that are nearest to each query, or to each other.

    A large set is cut into cells, as in an inverted file. A query is then compared only with the
    points that have its cell among their few nearest.
    """
    asking = points if queries is None else queries
    found = Neighbors(np.empty((len(asking), count), int), np.empty((len(asking), count), "f4"))
    tasks = [
        (members[start : start + _BLOCK_ROWS], pool)
        for members, pool in _cells(points, asking, count)
        for start in range(0, len(members), _BLOCK_ROWS)
    ]

    def search(task: slice) -> None:
        members, pool = tasks[task.start]
        cosines = asking[members] @ (points if len(pool) == len(points) else points[pool]).T
        if queries is None:
            cosines[np.arange(len(members)), np.searchsorted(pool, members)] = -np.inf
        places, found.cosines[members] = _nearest(cosines, count)
        found.positions[members] = pool[places]

    map_blocks(search, len(tasks), 1)
    return found


def _cells(points: np.ndarray, queries: np.ndarray, count: int) -> list[tuple[np.ndarray, ...]]:
    """The queries in each cell, and the points among which they look for `count` neighbours."""
    everything = np.arange(len(points))
    if min(len(points), len(queries)) <= _EXACT_ROWS:
        return [(np.arange(len(queries)), everything)]
    centres = points[::_CELL_ROWS]
    for _ in range(_ROUNDS):  # of k-means
        homes = _nearest_cells(points, centres, 1).ravel()
        centres = unit(sparse.csr_matrix((np.ones_like(homes, "f4"), (homes, everything))) @ points)
    cells = _nearest_cells(points, centres, min(_PROBES, len(centres)))
    homes = (cells if queries is points else _nearest_cells(queries, centres, 1))[:, 0]
    pools = (np.flatnonzero(cells == cell) // cells.shape[1] for cell in range(len(centres)))
    return [
        (np.flatnonzero(homes == cell), pool if len(pool) > count else everything)
        for cell, pool in enumerate(pools)
    ]


def _nearest_cells(points: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    def block(part: slice) -> np.ndarray:
        return _nearest(points[part] @ centres.T, count).positions

    return np.concatenate(map_blocks(block, len(points), 4 * _BLOCK_ROWS))
