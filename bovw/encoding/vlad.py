"""Vectors of locally aggregated descriptors."""

from typing import Any

import numpy as np

from bovw._runtime.kernels import kernel
from bovw._runtime.simd import load, store
from bovw.encoding.assignment import AssignedPatches
from bovw.encoding.base import Encoder
from bovw.encoding.normalisation import check_normalisation, normalise
from bovw.features import DenseSIFT, Extractor
from bovw.vocabulary import Vocabulary


class VLAD(Encoder):
    """Describe an image by how its patches differ from their nearest words.

    For each word c, the row holds the sum of the residuals x − c of that word's patches x. A row
    has unit length, and n_words × n_dims values for each cell of the spatial pyramid.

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
    Jégou, Douze, Schmid and Pérez, "Aggregating local descriptors into a compact image
    representation", 2010.

    Arandjelović and Zisserman, "All about VLAD", 2013.

    Examples
    --------
    >>> vocabulary = Vocabulary(centres=[[0, 0], [9, 9]])
    >>> VLAD(vocabulary=vocabulary, power=1).fit_transform([[[1, 0], [2, 0], [9, 13]]])
    array([[0.6, 0. , 0. , 0.8]], dtype=float32)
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
        self.power = power
        self.intra = intra

    def pool(self, patches: AssignedPatches) -> np.ndarray:
        """Sum the residuals of each word, in each cell, and normalise."""
        centres = self.vocabulary_.centres
        sums = np.zeros((patches.n_cells, *centres.shape), np.float32)
        _sum_residuals(*patches, centres, sums)
        return normalise(sums, np.ones(len(centres), np.float32), self.power, self.intra)

    def _terms(self, points: np.ndarray, words: np.ndarray) -> np.ndarray:
        return points - self.vocabulary_.centres[words]

    def _value_names(self) -> list[str]:
        return [f"_residual{d}" for d in range(self.vocabulary_.n_dims)]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_normalisation(self.power, self.intra)


@kernel
def _sum_residuals(
    points: np.ndarray,
    words: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    centres: np.ndarray,
    sums: np.ndarray,
) -> None:
    n_words, n_dims = centres.shape
    whole = n_dims // 16 * 16  # these dimensions are taken 16 at a time
    for level in range(len(cells)):
        for i in range(len(points)):
            for rank in range(words.shape[1]):
                cell, word, weight = cells[level, i], words[i, rank], weights[i, rank]
                x, c, out = i * n_dims, word * n_dims, (cell * n_words + word) * n_dims
                for d in range(0, whole, 16):
                    residual = load(points, x + d, 16) - load(centres, c + d, 16)
                    store(sums, out + d, load(sums, out + d, 16) + residual * weight)
                for d in range(whole, n_dims):
                    sums[cell, word, d] += (points[i, d] - centres[word, d]) * weight
