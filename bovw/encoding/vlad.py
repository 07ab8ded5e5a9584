"""Vectors of locally aggregated descriptors."""

from typing import Any

import numpy as np

from bovw._checks import check_choice, check_range
from bovw.encoding.base import Encoder
from bovw.encoding.normalisation import normalise
from bovw.encoding.pooling import Pool
from bovw.features import DenseSIFT, Extractor
from bovw.vocabulary import Vocabulary


class VLAD(Encoder):
    """Sums the residuals x − c of the descriptors nearest each word c (Jégou et al., 2010).

    A row has unit length, and n_words × n_dims values for each pyramid cell. The default extractor
    is `DenseSIFT()`.

    Parameters
    ----------
    power : float
        Each sum v becomes sign(v) |v|^power, which tames repeated texture.
    intra : bool
        Give each word's part unit length first (Arandjelović and Zisserman, 2013).

    See `Encoder` for the others.
    """

    _default_extractor = DenseSIFT

    def __init__(
        self,
        extractor: Extractor | str | None = None,
        n_words: int | None = None,
        pca_dims: int | None = None,
        pyramid_levels: int = 1,
        vocabulary: Vocabulary | None = None,
        *,
        power: float = 0.5,
        intra: bool = False,
        max_words: int = 64,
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
        self.power = power
        self.intra = intra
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

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_range("power", self.power, 0.01, 1)
        check_choice("intra", self.intra, [False, True])

    def _pool(self) -> Pool:
        centres = self.vocabulary_.centres
        return Pool(1, centres, np.ones_like(centres), self.pyramid_levels)

    def _finish(self, sums: np.ndarray) -> np.ndarray:
        return normalise(sums, np.ones(sums.shape[1], np.float32), self.power, self.intra)

    def _value_names(self) -> list[str]:
        return [f"_residual{d}" for d in range(self.vocabulary_.n_dims)]
