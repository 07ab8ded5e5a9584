"""How far the oddest patch of each word lies from it."""

import numpy as np

from bovw.encoding.assignment import AssignedPatches
from bovw.encoding.base import Encoder
from bovw.features import DenseSIFT

_TYPICAL_PEAK = 3.0  # deviations


class Outliers(Encoder):
    """Describe an image by the distance of its oddest patch from each word.

    With a handful of words, this sums up a very large image in a few numbers, one of which rises
    if a single patch is unlike the rest. A tiny flaw can therefore be learned from few examples.
    A patch's distance d is the root mean square of (x − mean) / deviation. The largest d of each
    word becomes the cosine and sine of arctan(d / 3), so that every row has unit length.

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

    Examples
    --------
    The oddest patch lies 4 deviations from the word:

    >>> from bovw import Vocabulary
    >>> vocabulary = Vocabulary(centres=[[0]], variances=[[1]], priors=[1])
    >>> Outliers(vocabulary=vocabulary).fit_transform([[[1], [-4], [2]]])
    array([[0.6, 0.8]], dtype=float32)
    """

    default_extractor = DenseSIFT

    def pool(self, patches: AssignedPatches) -> np.ndarray:
        """Keep the largest distance of each word, in each cell, as an angle."""
        angles = np.arctan(self._peaks(patches, self._distances(patches)) / _TYPICAL_PEAK)
        row = np.stack([np.cos(angles), np.sin(angles)], axis=2) / np.float32(angles.size**0.5)
        return row if len(patches.points) else np.zeros_like(row)

    def _distances(self, patches: AssignedPatches) -> np.ndarray:
        words = patches.words[:, 0]
        z = patches.points - self.vocabulary_.centres[words]
        z *= self.vocabulary_.inverse_deviations[words]
        return np.sqrt(np.vecdot(z, z) / np.float32(z.shape[1]))

    def _peaks(self, patches: AssignedPatches, distances: np.ndarray) -> np.ndarray:
        peaks = np.zeros((patches.n_cells, self.vocabulary_.n_words), np.float32)
        for cells in patches.cells:
            np.maximum.at(peaks, (cells, patches.words[:, 0]), distances)
        return peaks

    def _patch_shares(self, patches: AssignedPatches, scores: np.ndarray) -> np.ndarray:
        """A word's score goes to its oddest patch. All share that of a word without patches."""
        distances, words = self._distances(patches), patches.words[:, 0]
        oddest = distances == self._peaks(patches, distances)[patches.cells, words]
        shares = (oddest * scores.sum(axis=2)[patches.cells, words]).sum(axis=0)
        return shares + (scores.sum() - shares.sum()) / max(1, len(shares))

    def _value_names(self) -> list[str]:
        return ["_cosine", "_sine"]
