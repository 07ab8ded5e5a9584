"""The cues that tell an unfamiliar image: its appearance, and how well it fits each vocabulary.

Distances between rows tell such images poorly, since every row is normalised to look plausible.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bovw._runtime.kernels import brief_kernel
from bovw.encoding.assignment import AssignedPatches
from bovw.features import LocalFeatures
from bovw.features.appearance import APPEARANCE_SIZE, TOLERANCES
from bovw.features.novelty import Novelty
from bovw.vocabulary import Vocabulary

_UNKNOWN_LOOKS = np.full(APPEARANCE_SIZE, np.nan)
_MEASURED_PATCHES = 160


def image_cues(
    features: LocalFeatures, patches: AssignedPatches, vocabulary: Vocabulary
) -> np.ndarray:
    """The image's appearance, then the misfit, the overlap and the log number of its patches."""
    looks = _UNKNOWN_LOOKS if features.appearance is None else features.appearance
    fit = math.nan, math.nan
    if vocabulary.variances is not None and vocabulary.priors is not None:
        words = vocabulary.centres, vocabulary.inverse_deviations, vocabulary.priors
        fit = _fit(patches.points, patches.words, patches.weights, *words)
    cues = np.empty(APPEARANCE_SIZE + 3, np.float32)
    cues[:-3], cues[-3], cues[-2], cues[-1] = looks, *fit, math.log1p(len(features))
    return cues


def join_cues(cues: Sequence[np.ndarray]) -> np.ndarray:
    """The cues of several encoders for one image, whose appearance counts once."""
    return np.concatenate([cues[0], *(own[APPEARANCE_SIZE:] for own in cues[1:])])


def mean_patches(cues: np.ndarray) -> float:
    """One more than the mean number of patches in the images that gave one encoder these cues."""
    return float(np.exp(cues[:, -1]).mean())


def learn_novelty(
    cues: np.ndarray, rows: np.ndarray, n_words: Sequence[int], groups: ArrayLike | None
) -> Novelty | None:
    """Learn what is familiar from the training images, given the size of each vocabulary."""
    words_per_patch = np.divide(n_words, np.exp(cues[:, len(TOLERANCES) + 2 :: 3]).sum(axis=0))
    return Novelty.learn(cues, rows, partial(_tolerances, words_per_patch), groups)


def _tolerances(words_per_patch: np.ndarray, n_groups: int) -> np.ndarray:
    """Words fit the images that they came from better than new ones, the more so the fewer."""
    misfit = 0.04 + 4 / n_groups + np.minimum(8 * words_per_patch, 1)
    overlap, number = np.full_like(misfit, 0.015), np.full_like(misfit, 2.0)
    return np.concatenate([TOLERANCES, np.column_stack([misfit, overlap, number]).ravel()])


@brief_kernel
def _fit(
    points: np.ndarray,
    words: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    inverse_deviations: np.ndarray,
    priors: np.ndarray,
) -> tuple[float, float]:
    """The log mean squared standardised residual, and the Bhattacharyya overlap with `priors`."""
    counts = np.zeros(len(priors), np.float32)
    for patch in range(len(words)):
        for rank in range(words.shape[1]):
            counts[words[patch, rank]] += weights[patch, rank]
    total, measured = 4.0, 4  # as if of typical patches, which steady an image that has few
    # An odd stride meets every view of the patches.
    for patch in range(0, len(points), len(points) // _MEASURED_PATCHES | 1):
        best, squares = 0, np.float32(0)
        for rank in range(1, words.shape[1]):
            best = rank if weights[patch, rank] > weights[patch, best] else best
        word = words[patch, best]
        for d in range(points.shape[1]):
            squares += ((points[patch, d] - centres[word, d]) * inverse_deviations[word, d]) ** 2
        total, measured = total + squares / points.shape[1], measured + 1
    overlap = np.sqrt(counts * priors).sum() / max(1, len(words)) ** 0.5
    return np.log(total / measured + 0.05), overlap
