"""Fisher vectors."""

from typing import Any

import numpy as np

from bovw._checks import check_choice, check_range
from bovw.encoding.base import Encoder
from bovw.encoding.normalisation import normalise
from bovw.encoding.pooling import Pool
from bovw.features import DenseSIFT, Extractor
from bovw.vocabulary import Vocabulary


class FisherVector(Encoder):
    """How descriptors would move the mean and spread of each word (Perronnin et al., 2010).

    With z = (x − mean) / deviation, and g the weight of descriptor x on a word, that word's values
    are Σ g z / √prior and Σ g (z² − 1) / √(2 prior). A row has unit length, and
    n_words × 2 n_dims values for each pyramid cell. The default extractor is `DenseSIFT()`.

    Parameters
    ----------
    mixture : bool
        The textbook form: fit a Gaussian mixture by EM, and weigh by its posteriors. Otherwise
        the words are k-means clusters and a descriptor goes to the nearest, which is much quicker.
        A `vocabulary` that was learned as a mixture is always used as one.
    power : float
        Each sum v becomes sign(v) |v|^power, which tames repeated texture.
    intra : bool
        Give each word's part unit length first.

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
        mixture: bool = False,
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
        self.mixture = mixture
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
        for name in ("intra", "mixture"):
            check_choice(name, getattr(self, name), [False, True])

    def _words(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.mixture or self.vocabulary_.settings.get("mixture"):
            return self.vocabulary_.posteriors(points)
        return super()._words(points)

    def _pool(self) -> Pool:
        variances, _ = self.vocabulary_.statistics()
        return Pool(2, self.vocabulary_.centres, variances**-0.5, self.pyramid_levels)

    def _finish(self, sums: np.ndarray) -> np.ndarray:
        _, priors = self.vocabulary_.statistics()
        return normalise(sums, priors**-0.5, self.power, self.intra)

    def _value_names(self) -> list[str]:
        dims = range(self.vocabulary_.n_dims)
        return [f"_{moment}{d}" for moment in ("mean", "variance") for d in dims]
