"""Fisher vectors."""

from typing import Any

import numpy as np

from bovw._runtime.kernels import kernel, zeros
from bovw._runtime.simd import load, store
from bovw.encoding.assignment import AssignedPatches
from bovw.encoding.base import Encoder
from bovw.encoding.normalisation import check_normalisation, normalise
from bovw.features import DenseSIFT, Extractor
from bovw.vocabulary import Vocabulary


class FisherVector(Encoder):
    """Describe an image by how its patches would move the mean and spread of each word.

    With z = (x − mean) / deviation, and g the weight of the patch x on a word, that word's values
    are Σ g z / √prior and Σ g (z² − 1) / √(2 prior). A row has unit length, and
    n_words × 2 n_dims values for each cell of the spatial pyramid.

    Parameters
    ----------
    extractor : Extractor, "precomputed" or None
        What describes the patches. None means the extractor of `vocabulary`, or else `DenseSIFT()`.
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
    mixture : bool or None
        The textbook form: fit a Gaussian mixture by EM, and weigh by its posteriors. Otherwise
        the words are k-means clusters and a patch goes to the nearest, which is much quicker.
        None means as the `vocabulary` was learned, or else False.
    power : float
        Each sum v becomes sign(v) |v|^power, which tames repeated texture.
    intra : bool
        Give each word's part of the row unit length first.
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
    Perronnin, Sánchez and Mensink, "Improving the Fisher kernel for large-scale image
    classification", 2010.

    Examples
    --------
    One patch lies one deviation above the mean of the only word:

    >>> vocabulary = Vocabulary(centres=[[3]], variances=[[4]], priors=[1])
    >>> FisherVector(vocabulary=vocabulary).fit_transform([[[5]]])
    array([[1., 0.]], dtype=float32)
    """

    default_extractor = DenseSIFT

    def __init__(
        self,
        extractor: Extractor | str | None = None,
        n_words: int | None = None,
        pca_dims: int | None = None,
        pyramid_levels: int | str = 1,
        vocabulary: Vocabulary | None = None,
        *,
        mixture: bool | None = None,
        power: float = 0.5,
        intra: bool = False,
        max_words: int = 64,
        whiten: float | None = None,
        center: bool | None = None,
        position: float | None = None,
        kmeans: str | None = None,
        max_descriptors: int | None = None,
        soft_neighbors: int = 1,
        mirror: bool = False,
        rotate: bool = False,
        align: bool | None = None,
        channels: Any = None,
        fade_unfamiliar: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            extractor=extractor,
            n_words=n_words,
            pca_dims=pca_dims,
            pyramid_levels=pyramid_levels,
            vocabulary=vocabulary,
            max_words=max_words,
            whiten=whiten,
            center=center,
            position=position,
            kmeans=kmeans,
            max_descriptors=max_descriptors,
            soft_neighbors=soft_neighbors,
            mirror=mirror,
            rotate=rotate,
            align=align,
            channels=channels,
            fade_unfamiliar=fade_unfamiliar,
            n_jobs=n_jobs,
            verbose=verbose,
            random_state=random_state,
        )
        self.mixture = mixture
        self.power = power
        self.intra = intra

    def pool(self, patches: AssignedPatches) -> np.ndarray:
        """Sum the gradients for each word's mean and variance, in each cell, and normalise."""
        vocabulary = self.vocabulary_
        _, priors = vocabulary.statistics()
        sums = zeros((patches.n_cells, vocabulary.n_words, 2 * vocabulary.n_dims), np.float32)
        _sum_gradients(*patches, vocabulary.centres, vocabulary.inverse_deviations, sums)
        return normalise(sums, priors**-0.5, self.power, self.intra)

    def _words(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.mixture or self.vocabulary_.settings.get("mixture"):
            return self.vocabulary_.posteriors(points)
        return super()._words(points)

    def _terms(self, points: np.ndarray, words: np.ndarray) -> np.ndarray:
        z = (points - self.vocabulary_.centres[words]) * self.vocabulary_.inverse_deviations[words]
        return np.hstack([z, z**2 - 1])

    def _value_names(self) -> list[str]:
        dims = range(self.vocabulary_.n_dims)
        return [f"_{moment}{d}" for moment in ("mean", "variance") for d in dims]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_normalisation(self.power, self.intra)


@kernel
def _sum_gradients(
    points: np.ndarray,
    words: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    sums: np.ndarray,
) -> None:
    n_words, n_dims = centres.shape
    whole = n_dims // 16 * 16  # these dimensions are taken 16 at a time
    for level in range(len(cells)):
        for i in range(len(points)):
            for rank in range(words.shape[1]):
                cell, word, weight = cells[level, i], words[i, rank], weights[i, rank]
                if weight < 1e-7:  # most posteriors of a mixture
                    continue
                x, c, means = i * n_dims, word * n_dims, (cell * n_words + word) * 2 * n_dims
                spreads, half = means + n_dims, weight * np.float32(0.5**0.5)
                for d in range(0, whole, 16):
                    residual = load(points, x + d, 16) - load(centres, c + d, 16)
                    z = residual * load(scales, c + d, 16)
                    store(sums, means + d, load(sums, means + d, 16) + z * weight)
                    store(sums, spreads + d, load(sums, spreads + d, 16) + (z * z - 1) * half)
                for d in range(whole, n_dims):
                    last = (points[i, d] - centres[word, d]) * scales[word, d]
                    sums[cell, word, d] += last * weight
                    sums[cell, word, n_dims + d] += (last * last - np.float32(1)) * half
