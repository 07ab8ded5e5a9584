"""What all encoders share: the path from an image to its assigned patches."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from bovw._checks import check_choice, check_count, check_range
from bovw._errors import BovwError
from bovw._runtime.kernels import zeros
from bovw._saved import Saved
from bovw.encoding.assignment import AssignedPatches, cell_names, pyramid_cells
from bovw.encoding.layout import TURNED_LEVELS, UPRIGHT_LEVELS, can_turn, choose_levels, denser
from bovw.encoding.novelty import image_cues
from bovw.encoding.pilot import Pilot
from bovw.encoding.selection import Revisions
from bovw.encoding.streaming import Evidence, StreamingEncoder
from bovw.features import SIFT, Extractor, LocalFeatures, Precomputed
from bovw.features.base import DESCRIPTOR_BUDGET
from bovw.features.symmetry import Symmetry, symmetries
from bovw.images import Intensity
from bovw.vocabulary import Vocabulary, VocabularyLearner
from bovw.vocabulary.learning import SETTINGS


class Encoder(StreamingEncoder):
    """The base of the encoders, which pool an image's patches over a vocabulary into one row.

    To add an encoding, write `pool`. The parameters and attributes are those of `BagOfWords`.

    Examples
    --------
    >>> class WordsPresent(Encoder):
    ...     def pool(self, patches):
    ...         return np.isin(np.arange(self.vocabulary_.n_words), patches.words)
    >>> WordsPresent(vocabulary=Vocabulary([[0], [5]])).fit_transform([[[4], [6]]])
    array([[0., 1.]], dtype=float32)
    """

    default_extractor: ClassVar[type[Extractor]] = SIFT
    saved = Saved(
        learned=("vocabulary_", "intensity_"),
        optional=("novelty_", "signatures_", "pyramid_levels_", "revisions_"),
    )
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        extractor: Extractor | str | None = None,
        n_words: int | None = None,
        pca_dims: int | None = None,
        pyramid_levels: int | str = 1,
        vocabulary: Vocabulary | None = None,
        *,
        max_words: int = 400,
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
        self.align = align
        self.channels = channels
        self.fade_unfamiliar = fade_unfamiliar
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @abstractmethod
    def pool(self, patches: AssignedPatches) -> np.ndarray:
        """The row of one image, in any shape that flattens by cell, then word, then value.

        An image without patches must give zeros. Several threads call this at once.
        """

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn the vocabulary from the images `X`.

        Labels `y` and `groups` play a part only with `pyramid_levels="auto"`.
        """
        self._fit(X, y, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """As `fit` and then `transform`, with less work. It also learns what is familiar."""
        rows, cues = self._transform(self._fit(X, y, groups))
        self._remember(rows, cues, groups)
        return rows

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of each column: its word, its pyramid cell, and which of the word's values."""
        check_is_fitted(self)
        cells, values = cell_names(self._levels), self._value_names()
        words = range(self.vocabulary_.n_words)
        return np.array([f"word{w}{c}{v}" for c in cells for w in words for v in values], object)

    def evidence(self, image: Any, coefficients: np.ndarray) -> Evidence:
        """Split the score `coefficients @ transform([image])[0]` between patches and words."""
        check_is_fitted(self)
        features = self._describe(self.prepare(image))
        patches = self._assign(features)
        scores = (coefficients * self.pool(patches).ravel()).astype(np.float64)
        scores = scores.reshape(patches.n_cells, self.vocabulary_.n_words, -1)
        n_views = len(patches.points) // max(1, len(features))
        return Evidence(
            features.positions.repeat(n_views, axis=0),
            features.sizes.repeat(n_views),
            patches.words[np.arange(len(patches.words)), patches.weights.argmax(axis=1)],
            self._patch_shares(patches, scores),
            scores.sum(axis=(0, 2)),
        )

    def use_vocabulary(self, vocabulary: Vocabulary) -> Self:
        """Take this vocabulary, with the extractor and settings that it was built with."""
        self.set_params(vocabulary=vocabulary, extractor=None, n_words=None)._check_parameters()
        own = self.get_params(deep=False).keys()
        settings = {name: vocabulary.settings.get(name) for name in SETTINGS if name in own}
        return self.set_params(extractor=clone(vocabulary.extractor), **settings)

    def resolved_extractor(self) -> Extractor:
        """The extractor that `fit` will use."""
        if self.extractor is None:
            given = self.vocabulary
            return self.default_extractor() if given is None else given.extractor
        if isinstance(self.extractor, Extractor):
            return self.extractor
        if self.extractor != "precomputed":
            raise BovwError(
                'extractor must be an Extractor, such as SIFT() or DenseSIFT(), or "precomputed", '
                f"not {self.extractor!r}."
            )
        return Precomputed()

    @staticmethod
    def upgrade_saved(version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        """In format 1, a setting at its default value meant that it was not stated."""
        StreamingEncoder.upgrade_saved(version, parameters, learned)
        for name in parameters.keys() & SETTINGS.keys():
            if parameters[name] == SETTINGS[name]:
                parameters[name] = None

    def _fit(self, X: Any, y: Any, groups: Any) -> Sequence[Any]:
        """Fit, and return the images ready to encode."""
        self.revisions_: Revisions | None = None
        with self._training_images(X) as images:
            if self.pyramid_levels == "auto":
                self.pyramid_levels_ = UPRIGHT_LEVELS
                if self.vocabulary is not None and self.vocabulary.alignment:
                    self.pyramid_levels_ = TURNED_LEVELS
                elif y is not None and can_turn(self.resolved_extractor()):
                    pilot = Pilot.draw(len(images), y, groups)
                    self.pyramid_levels_, self.revisions_ = choose_levels(self, images, pilot)
            self._fit_vocabulary(images)
        return images

    def _fit_vocabulary(self, images: Sequence[Any]) -> None:
        self._learn_intensity(images)  # a union's member takes that of the prepared images
        if self.vocabulary is None:
            caption = self._caption("Sampling descriptors")
            self.vocabulary_ = self._learner().learn(
                images, self.random_state, self.n_jobs, caption
            )
        else:
            self._learner().check_agrees(self.vocabulary)
            self.vocabulary_ = self.vocabulary

    def _learner(self) -> VocabularyLearner:
        own, extractor = self.get_params(deep=False), self.resolved_extractor()
        if self._chose_turns and self.vocabulary is None:
            own["align"], extractor = self.align is not False, denser(extractor)
        return VocabularyLearner(
            extractor,
            n_words=self.n_words,
            max_words=self.max_words,
            max_descriptors=self.max_descriptors,
            views=self._views(),
            settings={name: own[name] for name in SETTINGS if own.get(name) is not None},
        )

    def _encode(self, image: Any) -> tuple[np.ndarray, np.ndarray]:
        features = self._describe(image)
        patches = self._assign(features)
        return self.pool(patches).ravel(), image_cues(features, patches, self.vocabulary_)

    def _describe(self, image: Any) -> LocalFeatures:
        extractor = self.vocabulary_.extractor
        features = extractor.describe(image)
        return features[:0] if extractor.is_blank(features) else features

    def _assign(self, features: LocalFeatures) -> AssignedPatches:
        if self._levels > 1 and len(features):
            points, places = self.vocabulary_.locate(features, self._views())
            cells = pyramid_cells(places, self._levels)
        else:
            points = self.vocabulary_.project(features, self._views())
            cells = zeros((self._levels, len(points)), np.int32)
        return AssignedPatches(points, *self._words(points), cells)

    def _words(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.vocabulary_.nearest(points, self.soft_neighbors)

    def _views(self) -> tuple[Symmetry, ...]:
        return symmetries(self.mirror or self._chose_turns, self.rotate or self._chose_turns)

    @property
    def _levels(self) -> int:
        if self.pyramid_levels == "auto":
            return getattr(self, "pyramid_levels_", UPRIGHT_LEVELS)
        return int(self.pyramid_levels)

    @property
    def _chose_turns(self) -> bool:
        return self.pyramid_levels == "auto" and self._levels == TURNED_LEVELS

    def _patch_shares(self, patches: AssignedPatches, scores: np.ndarray) -> np.ndarray:
        """Divide the `scores` of each cell, word and value as the patches' terms divide its sum."""
        shares, ranks = np.zeros(len(patches.points)), range(patches.words.shape[1])

        def terms(rank: int) -> np.ndarray:
            words, weights = patches.words[:, rank], patches.weights[:, rank, None]
            return self._terms(patches.points, words) * weights.astype(np.float64)

        sums = np.zeros_like(scores)
        for rank in ranks:
            np.add.at(sums, (patches.cells, patches.words[:, rank]), terms(rank)[None])
        rates = np.divide(scores, sums, out=np.zeros_like(scores), where=sums != 0)
        for rank in ranks:
            shares += (rates[patches.cells, patches.words[:, rank]] * terms(rank)).sum(axis=(0, 2))
        return shares

    def _terms(self, points: np.ndarray, words: np.ndarray) -> np.ndarray:
        """What each point adds to the values of its word, for `evidence`. By default, the same."""
        return np.ones((len(points), 1))

    def _value_names(self) -> list[str]:
        """What each of a word's values adds to its column's name."""
        count = self._width() // len(cell_names(self._levels)) // self.vocabulary_.n_words
        return [""] if count == 1 else [f"_value{number}" for number in range(count)]

    def _width(self) -> int:
        return self.pool(self._assign(Precomputed().describe(None))).size

    def _row_maker(self) -> Callable[[Any], tuple[np.ndarray, np.ndarray]]:
        return self._encode

    def _learn_intensity(self, images: Sequence[Any]) -> None:
        if isinstance(self.resolved_extractor(), Precomputed):
            self.intensity_ = Intensity()
        else:
            super()._learn_intensity(images)

    def _cache_bytes(self) -> int:
        return DESCRIPTOR_BUDGET if self.resolved_extractor().costly else super()._cache_bytes()

    def _check_parameters(self) -> None:
        if not isinstance(self.vocabulary, Vocabulary | None):
            raise BovwError(
                "vocabulary must be one Vocabulary: a fitted encoder's vocabulary_, or bovw.load() "
                f"of a vocabulary file. This is a {type(self.vocabulary).__name__}. A "
                "VocabularySet is for an EncoderUnion, as in --preset accurate."
            )
        check_count("soft_neighbors", self.soft_neighbors)
        if self.pyramid_levels != "auto":
            check_count("pyramid_levels", self.pyramid_levels)
            check_range("pyramid_levels", self.pyramid_levels, 1, 6)
        for name in ("mirror", "rotate", "fade_unfamiliar"):
            check_choice(name, getattr(self, name), [False, True])
        self._learner().check_parameters()
