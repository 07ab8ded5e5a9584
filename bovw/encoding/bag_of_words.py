"""Word counts."""

from typing import Any

import numpy as np

from bovw.encoding.base import Encoder
from bovw.encoding.pooling import Pool
from bovw.features import Extractor
from bovw.vocabulary import Vocabulary


class BagOfWords(Encoder):
    """Counts how often each visual word occurs (Csurka et al., 2004).

    A row has n_words counts for each cell of the spatial pyramid (Lazebnik et al., 2006), and each
    level of the pyramid sums to the number of patches. The default extractor is `SIFT()`. See
    `Encoder` for the parameters.

    Examples
    --------
    >>> vocabulary = Vocabulary(centres=[[0, 0], [5, 5]])
    >>> BagOfWords(vocabulary=vocabulary).fit_transform([[[0, 1], [4, 4], [6, 5]]])
    array([[1., 2.]], dtype=float32)
    """

    def __init__(
        self,
        extractor: Extractor | str | None = None,
        n_words: int | None = None,
        pca_dims: int | None = None,
        pyramid_levels: int = 1,
        vocabulary: Vocabulary | None = None,
        *,
        max_words: int = 400,
        whiten: float = 0.0,
        center: bool = False,
        position: float = 0.0,
        kmeans: str = "minibatch",
        max_descriptors: int | None = None,
        soft_neighbors: int = 1,
        mirror: bool = False,
        rotate: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.extractor = extractor
        self.n_words = n_words
        self.pca_dims = pca_dims
        self.pyramid_levels = pyramid_levels
        self.vocabulary = vocabulary
        self.max_words = max_words
        self.whiten = whiten
        self.center = center
        self.position = position
        self.kmeans = kmeans
        self.max_descriptors = max_descriptors
        self.soft_neighbors = soft_neighbors
        self.mirror = mirror
        self.rotate = rotate
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _pool(self) -> Pool:
        unused = np.empty((self.vocabulary_.n_words, 0))
        return Pool(0, unused, unused, self.pyramid_levels)

    def _finish(self, sums: np.ndarray) -> np.ndarray:
        return sums.ravel()

    def _value_names(self) -> list[str]:
        return [""]
