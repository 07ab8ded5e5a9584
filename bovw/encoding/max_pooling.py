"""The most extreme patches of each word."""

import numpy as np

from bovw._runtime.kernels import kernel, zeros
from bovw._runtime.simd import load, maximum, store
from bovw.encoding.assignment import AssignedPatches
from bovw.encoding.base import Encoder
from bovw.encoding.normalisation import normalise
from bovw.features import DenseSIFT


class MaxPooling(Encoder):
    """Describe an image by the patches that stray furthest from each word.

    A sum over the image buries a few odd patches, such as a small flaw, while a maximum keeps them
    however large the image is. With z = (x − mean) / deviation, and g the weight of the patch x on
    a word, that word's values are the largest g z and the largest −g z in each dimension, or 0.
    A row holds their square roots. It has unit length, and n_words × 2 n_dims values for each cell
    of the spatial pyramid.

    Parameters
    ----------
    extractor : Extractor, "precomputed" or None
        What describes the patches. None means the extractor of `vocabulary`, or `DenseSIFT()`.
        With "precomputed", each image is an array with one descriptor in each row.
    n_words : int or None
        The exact size of the vocabulary. None means `max_words`.
    pca_dims : int or None
        Project the descriptors onto this many principal axes.
    pyramid_levels : int from 1 to 6, or "auto"
        Pool over the whole image, then over 2 × 2 cells, then over 4 × 4, and so on. With "auto",
        the labels choose between three levels, and one level that is the same under every mirror
        and turn, on a grid of half the step. `pyramid_levels_` then holds the choice.
    vocabulary : Vocabulary or None
        Use these words and learn none. Any of `n_words`, `pca_dims`, `whiten`, `center`,
        `position`, `kmeans` and `align` that is not None must agree with it.
    max_words : int
        The size of the vocabulary, lowered if there are under four descriptors per word.
    whiten : float from 0 to 1, or None
        Divide each principal axis by its deviation to this power.
    center : bool or None
        Subtract the mean descriptor. PCA and whitening imply it.
    position : float or None
        Append each patch's position, so that words belong to parts of the image. At 1, the image
        is as wide as the descriptors' root-mean-square distance from their mean.
    kmeans : "minibatch", "lloyd" or None
        How the words are learned. None means "minibatch".
    max_descriptors : int or None
        The size of the sample that is clustered. None means 50 descriptors per word, but at least
        30,000 and at most 500,000.
    soft_neighbors : int
        Share each patch between this many nearest words.
    mirror, rotate : bool
        Give an image the same row as its mirror image, or as its quarter turns.
    align : bool or None
        Reach that by turning each patch to a standard pose, in place of pooling all its views.
        This is quicker, and it also allows 8-bit arithmetic.
    channels : sequence of int or None
        The channels of each image to use, counted from 0. None means all.
    fade_unfamiliar : bool
        Give the row of an image that is unlike the training images a length just below 1, so that
        bovw's calibrated classifiers keep its label but lose their confidence. The presets set it.
    n_jobs : int or None
        The number of threads. None means every core that no outer loop has taken.
    verbose : bool
        Show progress bars.
    random_state : int, RandomState or None
        Fixes the sample and the clustering.

    Attributes
    ----------
    vocabulary_ : Vocabulary
        The words, with the extractor and projection that they belong to.
    intensity_ : Intensity
        The channels and the range of the training images.
    novelty_ : Novelty or None
        What the training images were like. Only `fit_transform` learns it.
    signatures_ : uint8 array of shape (n_images, 256), or None
        The perceptual hashes of those images, by which `evaluate` knows their copies.

    References
    ----------
    Boureau, Ponce and LeCun, "A theoretical analysis of feature pooling in visual recognition",
    2010.

    Examples
    --------
    Only the patches at 9 and at −16 count:

    >>> from bovw import Vocabulary
    >>> vocabulary = Vocabulary(centres=[[0]], variances=[[1]], priors=[1])
    >>> MaxPooling(vocabulary=vocabulary).fit_transform([[[1], [9], [2], [-16]]])
    array([[0.6, 0.8]], dtype=float32)
    """

    default_extractor = DenseSIFT

    def pool(self, patches: AssignedPatches) -> np.ndarray:
        """Keep the highest and lowest standardised residuals of each word, and normalise."""
        equal = np.ones(self.vocabulary_.n_words, np.float32)
        return normalise(self._peaks(patches), equal, power=0.5, intra=False)

    def _peaks(self, patches: AssignedPatches) -> np.ndarray:
        vocabulary = self.vocabulary_
        peaks = zeros((patches.n_cells, vocabulary.n_words, 2 * vocabulary.n_dims), np.float32)
        _raise_peaks(*patches, vocabulary.centres, vocabulary.inverse_deviations, peaks)
        return peaks

    def _patch_shares(self, patches: AssignedPatches, scores: np.ndarray) -> np.ndarray:
        """Each value's score goes to the patches that reach its peak."""
        peaks, vocabulary = self._peaks(patches), self.vocabulary_
        winners = []
        for words, weights in zip(patches.words.T, patches.weights.T, strict=True):
            z = (patches.points - vocabulary.centres[words]) * vocabulary.inverse_deviations[words]
            reached = np.hstack([z, -z]) * weights[:, None] >= 0.9999 * peaks[patches.cells, words]
            level, patch, value = np.nonzero(reached)
            winners.append([patch, patches.cells[level, patch], words[patch], value])
        patch, *column = np.hstack(winners)
        flat = np.ravel_multi_index(tuple(column), scores.shape)
        return np.bincount(patch, scores.flat[flat] / np.bincount(flat)[flat], len(patches.points))

    def _value_names(self) -> list[str]:
        dims = range(self.vocabulary_.n_dims)
        return [f"_{side}{d}" for side in ("highest", "lowest") for d in dims]


@kernel
def _raise_peaks(
    points: np.ndarray,
    words: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    peaks: np.ndarray,
) -> None:
    n_words, n_dims = centres.shape
    whole = n_dims // 16 * 16  # these dimensions are taken 16 at a time
    for level in range(len(cells)):
        for i in range(len(points)):
            for rank in range(words.shape[1]):
                cell, word, weight = cells[level, i], words[i, rank], weights[i, rank]
                x, c, highs = i * n_dims, word * n_dims, (cell * n_words + word) * 2 * n_dims
                lows = highs + n_dims
                for d in range(0, whole, 16):
                    residual = load(points, x + d, 16) - load(centres, c + d, 16)
                    z = residual * load(scales, c + d, 16)
                    store(peaks, highs + d, maximum(z * weight, load(peaks, highs + d, 16)))
                    store(peaks, lows + d, maximum(z * -weight, load(peaks, lows + d, 16)))
                for d in range(whole, n_dims):
                    last = (points[i, d] - centres[word, d]) * scales[word, d] * weight
                    peaks[cell, word, d] = max(peaks[cell, word, d], last)
                    peaks[cell, word, n_dims + d] = max(peaks[cell, word, n_dims + d], -last)
