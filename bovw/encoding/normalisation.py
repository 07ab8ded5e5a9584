"""Power and L2 normalisation of pooled sums."""

import numpy as np

from bovw._checks import check_choice, check_range
from bovw._runtime.kernels import brief_kernel


def check_normalisation(power: float, intra: bool) -> None:
    check_range("power", power, 0.01, 1)
    check_choice("intra", intra, [False, True])


def normalise(sums: np.ndarray, word_gains: np.ndarray, power: float, intra: bool) -> np.ndarray:
    """A unit-length row from (cells, words, values) `sums`, which it may overwrite.

    Each word is multiplied by its gain, and each value v becomes sign(v) |v|^power. With `intra`,
    each word then gets unit length. Each cell gets a length in proportion to its side, so that the
    levels of a pyramid weigh the same.
    """
    root = power == 0.5
    if not root and power != 1:
        sums = np.copysign(np.abs(sums) ** np.float32(power), sums)
    _normalise(sums, word_gains ** np.float32(power), root, bool(intra))
    return sums.ravel()


@brief_kernel
def _normalise(sums: np.ndarray, word_gains: np.ndarray, root: bool, intra: bool) -> None:
    n_cells, n_words, width = sums.shape
    gains = np.zeros((n_cells, n_words), np.float32)
    side, level_end, row_energy = 1, 1, 0.0
    for cell in range(n_cells):
        if cell == level_end:
            side *= 2
            level_end += side * side
        cell_energy = 0.0
        for word in range(n_words):
            values, energy = sums[cell, word], np.float32(0)
            for d in range(width):
                if root:
                    values[d] = np.copysign(np.sqrt(np.abs(values[d])), values[d])
                energy += values[d] * values[d]
            if energy > 0:
                gains[cell, word] = 1 / np.sqrt(energy) if intra else word_gains[word]
                cell_energy += energy * gains[cell, word] ** 2
        if cell_energy > 0:
            row_energy += 1 / side**2
            for word in range(n_words):
                gains[cell, word] /= np.sqrt(cell_energy) * side
    if row_energy > 0:
        for cell in range(n_cells):
            for word in range(n_words):
                values, gain = sums[cell, word], np.float32(gains[cell, word] / np.sqrt(row_energy))
                for d in range(width):
                    values[d] *= gain
