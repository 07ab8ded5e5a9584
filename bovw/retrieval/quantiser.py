"""A large vocabulary in two levels: a few cells, each with words of its own.

A descriptor is compared with the cells, and then only with the words of the nearest ones. Learning
and assignment so cost about the square root of what one flat list of words would.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import isqrt

import numpy as np

from bovw._errors import BovwError
from bovw._runtime.threads import map_blocks, serial_libraries
from bovw.retrieval.layout import check_array, check_starts, require, starts_of
from bovw.vocabulary import Affine
from bovw.vocabulary.kmeans import lloyd
from bovw.vocabulary.projection import learn_projection

MAX_WORDS = 2**16  # a word is stored in two bytes
CODE_BITS = 128  # the dimensions of a point, whose residual is kept as that many signs

_WHITEN = 0.5
_PROJECTION_SAMPLE = 30_000
_POINTS_PER_CELL = 200
_CELL_PASSES, _WORD_PASSES = 6, 2
_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Quantiser:
    """Maps descriptors to points on a sphere, and points to words.

    Attributes
    ----------
    mean, axes : float32 arrays of shape (n_dims,) and (n_dims, 128)
        Centring, half whitening and a random rotation, which gives every sign bit equal worth.
    cells : float32 array of shape (n_cells, 128)
    starts : int64 array of shape (n_cells + 1,)
        The words of cell c are `starts[c]` up to `starts[c + 1]`.
    centres : float32 array of shape (n_words, 128)
    """

    mean: np.ndarray
    axes: np.ndarray
    cells: np.ndarray
    starts: np.ndarray
    centres: np.ndarray

    def __post_init__(self) -> None:
        check_array(self.mean, np.float32, None)
        check_array(self.axes, np.float32, len(self.mean), CODE_BITS)
        check_array(self.cells, np.float32, len(self.starts) - 1, CODE_BITS)
        check_array(self.centres, np.float32, None, CODE_BITS)
        check_starts(self.starts, self.n_words)
        require(0 < self.n_words <= MAX_WORDS and np.diff(self.starts).all())

    @property
    def n_words(self) -> int:
        return len(self.centres)

    def project(self, descriptors: np.ndarray) -> np.ndarray:
        if descriptors.shape[1] != len(self.mean):
            raise BovwError(
                f"This index holds descriptors of {len(self.mean)} values, but these have "
                f"{descriptors.shape[1]}. Pass the images themselves."
            )
        return _unit_length(self._projection(descriptors - self.mean))

    def assign(self, points: np.ndarray, count: int, probes: int) -> np.ndarray:
        """Each point's `count` nearest words in its `probes` nearest cells, nearest first.

        Where those cells have too few words, the row ends in -1.
        """
        cells = self._cell_nearness.top(points, probes)[0]
        words = np.full((cells.size, count), -1, np.int32)
        scores = np.full(words.shape, -np.inf, np.float32)
        for cell, visits in enumerate(_members(cells.ravel(), len(self.cells))):
            if len(visits):
                best, nearness = self._word_nearness[cell].top(
                    points[visits // cells.shape[1]], count
                )
                words[visits, : best.shape[1]] = best + self.starts[cell]
                scores[visits, : best.shape[1]] = nearness
        shape = len(points), cells.shape[1] * count
        order = np.argsort(-scores.reshape(shape), axis=1, kind="stable")[:, :count]
        return np.take_along_axis(words.reshape(shape), order, axis=1)

    @cached_property
    def _projection(self) -> Affine:
        return Affine(self.axes, np.zeros(CODE_BITS))

    @cached_property
    def _cell_nearness(self) -> Affine:
        return Affine.nearness(self.cells)

    @cached_property
    def _word_nearness(self) -> list[Affine]:
        return [Affine.nearness(self.centres[start:stop]) for start, stop in pairwise(self.starts)]


def learn_quantiser(
    descriptors: np.ndarray, n_words: int, rng: np.random.Generator, n_jobs: int | None = None
) -> Quantiser:
    """Cluster float32 `descriptors`, which must be in random order, into `n_words` words."""
    mean, axes = _learn_axes(descriptors[:_PROJECTION_SAMPLE], rng)
    projection = Affine(axes, np.zeros(CODE_BITS))

    def points(rows: slice | np.ndarray) -> np.ndarray:  # made as needed, to spare a second copy
        return _unit_length(projection(descriptors[rows] - mean))

    n_cells = max(1, isqrt(n_words) // 2)
    few = points(slice(n_cells * _POINTS_PER_CELL))
    cells = lloyd(few, few[:n_cells], _CELL_PASSES, n_jobs)
    nearness = Affine.nearness(cells)
    nearest = map_blocks(
        lambda rows: nearness.top(points(rows))[0], len(descriptors), _BLOCK, n_jobs
    )
    members = _members(np.concatenate(nearest)[:, 0], n_cells)
    used = [cell for cell in range(n_cells) if len(members[cell])]
    shares = _share_out(n_words, [len(members[cell]) for cell in used])

    def cluster(task: slice) -> np.ndarray:
        inside = points(members[used[task.start]])
        return lloyd(inside, inside[: shares[task.start]], _WORD_PASSES)

    centres = map_blocks(cluster, len(used), 1, n_jobs)
    starts = starts_of([len(part) for part in centres])
    return Quantiser(mean, axes, cells[used], starts, np.concatenate(centres))


def _learn_axes(descriptors: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    rank = min(descriptors.shape[1], CODE_BITS)
    with serial_libraries:
        rotation = np.linalg.qr(rng.standard_normal((CODE_BITS, CODE_BITS)))[0]
        axes = learn_projection(descriptors, rank, _WHITEN) @ rotation[:rank]
    return descriptors.mean(axis=0), axes.astype(np.float32)


def _unit_length(points: np.ndarray) -> np.ndarray:
    points /= np.maximum(np.sqrt(np.einsum("ij,ij->i", points, points)), 1e-12)[:, None]
    return points


def _members(groups: np.ndarray, n_groups: int) -> list[np.ndarray]:
    """The positions that hold each group's number."""
    order = np.argsort(groups.astype(np.uint16), kind="stable")  # a radix sort, for two bytes
    return np.split(order, np.cumsum(np.bincount(groups, minlength=n_groups))[:-1])


def _share_out(total: int, sizes: list[int]) -> np.ndarray:
    """One each, and the rest of `total` in proportion to `sizes`."""
    return 1 + np.diff(starts_of(sizes) * (total - len(sizes)) // sum(sizes))
