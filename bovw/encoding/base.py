"""What all encoders share: learning a vocabulary, and streaming images into rows."""

import inspect
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from bovw._checks import check_choice, check_count, check_range
from bovw._errors import BovwError
from bovw.encoding.pooling import Assigned, Pool, cell_names, pyramid_cells
from bovw.encoding.streaming import Evidence, StreamingEncoder
from bovw.features import SIFT, Extractor, LocalFeatures, Precomputed
from bovw.features.symmetry import Symmetry, symmetries
from bovw.images import checked_images
from bovw.vocabulary import Vocabulary, learn_vocabulary, sample_descriptors
from bovw.vocabulary.kmeans import KMEANS
from bovw.vocabulary.sampling import spread_over_views

_VOCABULARY_PARAMETERS = ("pca_dims", "whiten", "center", "position", "kmeans", "mixture")


class Encoder(StreamingEncoder):
    """Turns each image into one row, by pooling its local features over a learned vocabulary.

    `fit` clusters a bounded sample of descriptors, and `transform` streams.

    Parameters
    ----------
    extractor : Extractor, "precomputed" or None
        None means the extractor of `vocabulary`, or else the encoder's default. With
        "precomputed", each image is an (n, n_dims) array of descriptors, or `LocalFeatures`.
    n_words : int or None
        The exact size of the vocabulary. None means `max_words`, or fewer where the images give
        too few descriptors to learn that many.
    pca_dims : int or None
        Project descriptors onto this many principal axes.
    pyramid_levels : int
        Pool over the whole image, then 2 × 2 cells, then 4 × 4 and so on.
    vocabulary : Vocabulary or None
        Use this one and learn nothing. A parameter that is set and conflicts with it raises.
    whiten : float from 0 to 1
        Divide each principal axis by its deviation to this power. True is full whitening.
    center : bool
        Subtract the mean descriptor. PCA and whitening imply it.
    position : float
        Append each patch's position, so that words belong to parts of the image. At 1, the image
        is as wide as the descriptors' root-mean-square distance from their mean.
    kmeans : "minibatch" or "lloyd"
    max_descriptors : int or None
        The size of the sample. None means 50 a word, and from 30,000 to 500,000.
    soft_neighbors : int
        Share each descriptor between this many nearest words.
    mirror, rotate : bool
        Pool the mirror image, or the three quarter turns, or all seven, with the image itself.
        Those views then give the same row, up to a shift of the grid by a pixel.
    n_jobs : int or None
        Threads. None means all cores, or this worker's share of them inside an outer `n_jobs`.
    verbose : bool
        Show progress bars.
    random_state : int, RandomState or None

    Attributes
    ----------
    vocabulary_ : Vocabulary
    """

    extractor: Extractor | str | None
    n_words: int | None
    max_words: int
    pca_dims: int | None
    pyramid_levels: int
    vocabulary: Vocabulary | None
    whiten: float
    center: bool
    position: float
    kmeans: str
    max_descriptors: int | None
    soft_neighbors: int
    mirror: bool
    rotate: bool
    random_state: Any

    _default_extractor: ClassVar[type[Extractor]] = SIFT

    @abstractmethod
    def _pool(self) -> Pool:
        """What is summed for each word."""

    @abstractmethod
    def _finish(self, sums: np.ndarray) -> np.ndarray:
        """The row, each value a multiple of its sum. It may overwrite `sums`."""

    @abstractmethod
    def _value_names(self) -> list[str]:
        """What each of a word's values adds to its column's name."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the vocabulary from the images `X`. Labels play no part."""
        self._check_parameters()
        return self._fit(checked_images(X))

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """As `fit` and then `transform`, but costly descriptors are computed once."""
        return self._transform(self._fit_keeping(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of each column: its word, its pyramid cell, and which of the word's values."""
        check_is_fitted(self)
        cells, values = cell_names(self.pyramid_levels), self._value_names()
        words = range(self.vocabulary_.n_words)
        return np.array([f"word{w}{c}{v}" for c in cells for w in words for v in values], object)

    def evidence(self, image: Any, coefficients: np.ndarray) -> Evidence:
        """Split the score `coefficients @ transform([image])[0]` between patches and words."""
        check_is_fitted(self)
        pool, features = self._pool(), self._describe(image)
        patches, n_views = self._assign(features), len(self._views())
        sums = pool.sums(patches)
        score = (coefficients * self._finish(sums.copy())).reshape(sums.shape).astype(np.float64)
        rates = np.divide(score, sums, out=np.zeros_like(score), where=sums != 0)
        return Evidence(
            features.positions.repeat(n_views, axis=0),
            features.sizes.repeat(n_views),
            patches.words[np.arange(len(patches.words)), patches.weights.argmax(axis=1)],
            pool.shares(patches, rates).sum(axis=1),
            score.sum(axis=(0, 2)),
        )

    def use_vocabulary(self, vocabulary: Vocabulary) -> Self:
        """Take this vocabulary, with the extractor and settings that it was built with."""
        self.set_params(vocabulary=vocabulary, extractor=None, n_words=None)._check_parameters()
        settings = {n: vocabulary.settings.get(n, self._default(n)) for n in self._settings()}
        return self.set_params(extractor=clone(vocabulary.extractor), **settings)

    def resolved_extractor(self) -> Extractor:
        """The extractor that `fit` will use."""
        if self.extractor is None:
            given = self.vocabulary
            return self._default_extractor() if given is None else given.extractor
        if isinstance(self.extractor, Extractor):
            return self.extractor
        if self.extractor != "precomputed":
            raise BovwError(
                'extractor must be an Extractor, such as SIFT() or DenseSIFT(), or "precomputed", '
                f"not {self.extractor!r}."
            )
        return Precomputed()

    def _check_parameters(self) -> None:
        if not isinstance(self.vocabulary, Vocabulary | None):
            raise BovwError(
                "vocabulary must be one Vocabulary: a fitted encoder's vocabulary_, or bovw.load() "
                f"of a vocabulary file. This is a {type(self.vocabulary).__name__}. A "
                "VocabularySet is for an EncoderUnion, as in --preset accurate."
            )
        extractor = self.resolved_extractor()
        extractor.check_parameters()
        for view in self._views()[1:2]:
            extractor.reorder(view)  # raises if it cannot
        for name in ("n_words", "pca_dims", "max_descriptors"):
            check_count(name, getattr(self, name), optional=True)
        for name in ("max_words", "pyramid_levels", "soft_neighbors"):
            check_count(name, getattr(self, name))
        check_range("pyramid_levels", self.pyramid_levels, 1, 6)
        check_range("whiten", self.whiten, 0, 1)
        check_range("position", self.position, 0)
        check_choice("kmeans", self.kmeans, KMEANS)
        for name in ("center", "mirror", "rotate"):
            check_choice(name, getattr(self, name), [False, True])

    def _fit(self, images: Sequence[Any]) -> Self:
        if self.vocabulary is None:
            self.vocabulary_ = self._learn(images)
        else:
            self._check_agrees(self.vocabulary)
            self.vocabulary_ = self.vocabulary
        return self

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _VOCABULARY_PARAMETERS if hasattr(self, name)}

    def _learn(self, images: Sequence[Any]) -> Vocabulary:
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        extractor, wanted = self.resolved_extractor(), int(self.n_words or self.max_words)
        size = self.max_descriptors or max(wanted, min(max(50 * wanted, 30_000), 500_000))
        caption = self._caption("Sampling descriptors")
        sample = sample_descriptors(extractor, images, size, rng, self.n_jobs, caption)
        spread_over_views(sample, extractor, self._views())
        n_words = self.n_words or min(self.max_words, max(1, len(sample) // 4))
        if n_words > len(sample):
            raise BovwError(
                f"n_words={n_words} needs at least {n_words} descriptors, but these {len(images)} "
                f"images gave {len(sample)}. Lower n_words or "
                + ("raise max_descriptors." if len(sample) == size else "add images.")
            )
        seed, settings = int(rng.integers(2**31)), self._settings()
        return learn_vocabulary(extractor, sample, n_words, seed, self.n_jobs, **settings)

    def _check_agrees(self, vocabulary: Vocabulary) -> None:
        if not vocabulary.extractor.same_as(extractor := self.resolved_extractor()):
            raise BovwError(
                f"The vocabulary was learned with the extractor {vocabulary.extractor!r}, so its "
                f"words mean nothing to {extractor!r}. Set extractor=None to use its own."
            )
        # Words that were made elsewhere have no settings, and may well be a mixture.
        theirs = {"mixture": True} | vocabulary.settings | {"n_words": vocabulary.n_words}
        for name, value in (self._settings() | {"n_words": self.n_words}).items():
            if value not in (self._default(name), theirs.get(name)):
                raise BovwError(
                    f"{name}={value!r} conflicts with the vocabulary, which has {name}="
                    f"{theirs.get(name)!r}. Leave {name} at its default, or learn a new vocabulary."
                )

    def _default(self, name: str) -> Any:
        return inspect.signature(type(self)).parameters[name].default

    def _keep(self, images: Sequence[Any]) -> Sequence[Any]:
        extractor = self.resolved_extractor()
        if self.vocabulary is not None or isinstance(extractor, Precomputed):
            return images
        if extractor.costly:
            caption = self._caption("Finding features")
            return extractor.remember(images, n_jobs=self.n_jobs, caption=caption)
        return super()._keep(images)

    def _width(self) -> int:
        return math.prod(self._pool().shape)

    def _row_maker(self) -> Callable[[Any], np.ndarray]:
        return partial(self._encode, self._pool())

    def _encode(self, pool: Pool, image: Any) -> np.ndarray:
        return self._finish(pool.sums(self._assign(self._describe(image))))

    def _describe(self, image: Any) -> LocalFeatures:
        extractor = self.vocabulary_.extractor
        features = extractor.describe(image)
        return features[:0] if extractor.is_blank(features) else features

    def _views(self) -> tuple[Symmetry, ...]:
        return symmetries(self.mirror, self.rotate)

    def _assign(self, features: LocalFeatures) -> Assigned:
        views = self._views()
        points = self.vocabulary_.project(features, views)
        cells = pyramid_cells(features, views, self.pyramid_levels)
        return Assigned(points, *self._words(points), cells)

    def _words(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.vocabulary_.nearest(points, self.soft_neighbors)
