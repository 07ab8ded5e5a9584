"""Summing patches by word and by region of the image.

A patch x adds to its word k, with z = (x − centre[k]) * scale[k]:
order 0, its weight; order 1, z; order 2, z and then (z² − 1) / √2.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bovw._runtime.kernels import kernel
from bovw._runtime.simd import load, store
from bovw.features import LocalFeatures
from bovw.features.symmetry import Symmetry


class Assigned(NamedTuple):
    """The patches of one image, ready to pool."""

    points: np.ndarray  # (n, n_dims)
    words: np.ndarray  # (n, words a patch)
    weights: np.ndarray  # the same shape
    cells: np.ndarray  # (pyramid levels, n)


def cell_count(levels: int) -> int:
    return (4 ** int(levels) - 1) // 3


def cell_names(levels: int) -> list[str]:
    """What each cell adds to a column's name: level, then row and column from the top left."""
    if levels == 1:
        return [""]
    return [
        f"_level{level}_row{row}_col{column}"
        for level in range(levels)
        for row in range(2**level)
        for column in range(2**level)
    ]


def pyramid_cells(features: LocalFeatures, views: Sequence[Symmetry], levels: int) -> np.ndarray:
    """For each level, the cell that each patch lies in. Level l has 2^l × 2^l cells."""
    cells = np.zeros((levels, len(features) * len(views)), np.int32)
    if levels > 1 and len(features):
        _locate(features.places(views), cells)
    return cells


class Pool:
    """Sums of one `order` around `centres`, in each cell of a pyramid."""

    def __init__(self, order: int, centres: np.ndarray, scales: np.ndarray, levels: int) -> None:
        self.order = order
        self.centres = np.array(centres, np.float32)
        self.scales = np.array(scales, np.float32)
        self.shape = (cell_count(levels), len(centres), max(1, order * centres.shape[1]))

    def sums(self, patches: Assigned) -> np.ndarray:
        """An array of `shape`: cells, words, values."""
        out = np.zeros(self.shape, np.float32)
        _accumulate(*patches, self.centres, self.scales, self.order, out)
        return out

    def shares(self, patches: Assigned, coefficients: np.ndarray) -> np.ndarray:
        """What each of `patches.words` adds to the total of `coefficients * sums`."""
        shares = np.zeros(patches.words.shape)
        for rank, words in enumerate(patches.words.T):
            # Giving each patch a word of its own makes the kernel return its term alone.
            alone = Assigned(
                patches.points,
                np.arange(len(words), dtype=np.int32)[:, None].copy(),
                patches.weights[:, rank, None].copy(),
                patches.cells[:1],
            )
            terms = Pool(self.order, self.centres[words], self.scales[words], 1).sums(alone)[0]
            for cells in patches.cells:
                shares[:, rank] += (terms * coefficients[cells, words]).sum(axis=1)
        return shares


@kernel
def _locate(places: np.ndarray, cells: np.ndarray) -> None:
    first = 0
    for level in range(len(cells)):
        side = 1 << level
        for i in range(cells.shape[1]):
            column = min(max(int(places[0, i] * side), 0), side - 1)
            row = min(max(int(places[1, i] * side), 0), side - 1)
            cells[level, i] = first + row * side + column
        first += side * side


@kernel
def _accumulate(
    points: np.ndarray,
    words: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    order: int,
    out: np.ndarray,
) -> None:
    n_words, n_dims = centres.shape
    whole = n_dims // 16 * 16
    for level in range(len(cells)):
        for i in range(len(points)):
            for rank in range(words.shape[1]):
                cell, word, weight = cells[level, i], words[i, rank], weights[i, rank]
                if order == 0:
                    out[cell, word, 0] += weight
                    continue
                if weight < 1e-7:  # most posteriors of a mixture
                    continue
                half = weight * np.float32(0.5**0.5)
                for d in range(0, whole, 16):
                    at, k = (cell * n_words + word) * out.shape[2] + d, word * n_dims + d
                    residual = load(points, i * n_dims + d, 16) - load(centres, k, 16)
                    z = residual * load(scales, k, 16)
                    store(out, at, load(out, at, 16) + z * weight)
                    if order == 2:
                        store(out, at + n_dims, load(out, at + n_dims, 16) + (z * z - 1) * half)
                for d in range(whole, n_dims):
                    last = (points[i, d] - centres[word, d]) * scales[word, d]
                    out[cell, word, d] += last * weight
                    if order == 2:
                        out[cell, word, n_dims + d] += (last * last - np.float32(1)) * half
