"""The histogram of visual words."""

import numpy as np

from bovw._runtime.kernels import kernel
from bovw.encoding.assignment import AssignedPatches
from bovw.encoding.base import Encoder
from bovw.encoding.fading import fade_counts


class BagOfWords(Encoder):
    """Describe an image by how often each visual word occurs in it.

    `fit` learns the words by k-means on a sample of descriptors. `transform` gives each patch to
    its nearest word and counts. A row has `n_words` counts for each cell of the spatial pyramid,
    and each level of the pyramid sums to the number of patches.

    Parameters
    ----------
    extractor : Extractor, "precomputed" or None
        What describes the patches. None means the extractor of `vocabulary`, or else `SIFT()`.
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
        Take up to a tenth of one patch from the counts of an image that is unlike the training
        images. Through `TfIdf(keep_faded=True)`, bovw's calibrated classifiers then keep its label
        but lose their confidence. The presets set it.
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

    See Also
    --------
    TfIdf : Weights the counts for a classifier.
    FisherVector : Also records how the patches differ from their words.

    References
    ----------
    Csurka, Dance, Fan, Willamowski and Bray, "Visual categorization with bags of keypoints", 2004.

    Lazebnik, Schmid and Ponce, "Beyond bags of features: spatial pyramid matching for recognizing
    natural scene categories", 2006.

    Examples
    --------
    >>> from bovw import Vocabulary
    >>> vocabulary = Vocabulary(centres=[[0, 0], [5, 5]])
    >>> BagOfWords(vocabulary=vocabulary).fit_transform([[[0, 1], [4, 4], [6, 5]]])
    array([[1., 2.]], dtype=float32)
    """

    def pool(self, patches: AssignedPatches) -> np.ndarray:
        """Count the patches of each word, in each cell."""
        return _count(*patches[1:], patches.n_cells, self.vocabulary_.n_words)

    def _fade(self, row: np.ndarray, trust: float) -> None:
        fade_counts(row, trust)


@kernel
def _count(
    words: np.ndarray, weights: np.ndarray, cells: np.ndarray, n_cells: int, n_words: int
) -> np.ndarray:
    counts = np.zeros((n_cells, n_words))  # in float64, so that the total stays a whole number
    for level in range(len(cells)):
        for patch in range(len(words)):
            for rank in range(words.shape[1]):
                counts[cells[level, patch], words[patch, rank]] += weights[patch, rank]
    return counts.astype(np.float32)
