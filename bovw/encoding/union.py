"""Several encoders side by side."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bovw._checks import check_choice, check_count
from bovw._errors import BovwError
from bovw._saved import Saved, check_shape
from bovw.encoding.base import Encoder
from bovw.encoding.candidates import candidates, fit_all, is_worth_enlarging, size_tiers, spread
from bovw.encoding.novelty import join_cues, mean_patches
from bovw.encoding.pilot import Pilot
from bovw.encoding.selection import Comparison, Revisions
from bovw.encoding.streaming import Encoded, Evidence, StreamingEncoder, each_row
from bovw.images import as_images, cached
from bovw.vocabulary import VocabularySet

_IMAGES_FOR_WORDS = 100  # when choosing among many encoders, of which most will be dropped


class EncoderUnion(StreamingEncoder):
    """Join the rows of several encoders, each weighted by how much it says about the labels.

    `fit` tries the encoders on a sample of the training images, and moves weight to those that
    lower the error of ridge regression on held-out groups of repeat shots. Unlike scikit-learn's
    `FeatureUnion`, it reads each image once and holds each row once.

    Parameters
    ----------
    encoders : list of (name, encoder)
        Their parameters can be set as `name__parameter`. All should read images, not descriptors.
    n_words : int or None
        Replaces that parameter of every encoder.
    vocabulary : VocabularySet or None
        The `vocabulary_` of a fitted union. Only the encoders that it has words for take part.
    weigh : bool
        Learn the weights when `fit` is given labels. Otherwise they are equal.
    n_encoders : int or None
        Keep this many encoders, those with the most weight for their number of patches, but drop
        any with very little. With under eight objects per class the ranking is unsure, so up to
        twice as many are kept. Encoders with a larger `max_pixels` than the others are then tried
        only if the images are larger too, and mistakes remain. None keeps every encoder.
    max_bytes : int or None
        If the training rows would take more memory, every `max_words` is lowered until they fit.
        An exact `n_words` or a given vocabulary is left as it is.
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
        Replaces that of every encoder.

    Attributes
    ----------
    names_ : list of str
        The encoders that run.
    encoders_ : list of fitted encoders
        Those encoders, in the same order.
    shares_ : array of shape (n_kept,)
        How much each one counts. They sum to 1, and are equal without labels.
    weights_ : array of shape (n_kept,)
        The factor on each one's columns, which gives them that share of the rows' variance.
        The squares sum to 1.
    vocabulary_ : VocabularySet
    revisions_ : Revisions or None
        What `evaluate_held_out` needs to discount the union's own use of the labels.
    intensity_ : Intensity
        The channels and the range of the training images.
    novelty_ : Novelty or None
        What the training images were like. Only `fit_transform` learns it.
    signatures_ : uint8 array of shape (n_images, 256), or None
        The perceptual hashes of those images, by which `evaluate` knows their copies.

    Examples
    --------
    These classes differ in their tint, which SIFT cannot see:

    >>> from bovw import VLAD, DensePatches, DenseSIFT
    >>> labels = np.arange(16) % 2
    >>> noise = np.random.default_rng(0).integers(100, size=(16, 24, 24, 1))
    >>> images = np.uint8(noise + np.array([[30, 0, 0], [0, 0, 79]])[labels, None, None])
    >>> encoders = [("shape", VLAD(DenseSIFT(), 2)), ("tint", VLAD(DensePatches(), 1))]
    >>> EncoderUnion(encoders, n_encoders=1).fit(images, labels).names_
    ['tint']
    """

    saved = Saved(
        learned=("names_", "encoders_", "shares_", "weights_", "intensity_"),
        optional=("novelty_", "signatures_", "revisions_"),
    )
    weights_: np.ndarray
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        encoders: Sequence[tuple[str, Encoder]],
        n_words: int | None = None,
        vocabulary: VocabularySet | None = None,
        *,
        weigh: bool = True,
        n_encoders: int | None = None,
        max_bytes: int | None = 6 * 2**30,
        channels: Any = None,
        fade_unfamiliar: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.encoders = encoders
        self.n_words = n_words
        self.vocabulary = vocabulary
        self.weigh = weigh
        self.n_encoders = n_encoders
        self.max_bytes = max_bytes
        self.channels = channels
        self.fade_unfamiliar = fade_unfamiliar
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, with those of each encoder as `name__parameter` if `deep`."""
        parameters = super().get_params(deep=False)
        for name, encoder in self.encoders if deep else ():
            parameters[name] = encoder
            parameters |= {f"{name}__{key}": value for key, value in encoder.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. An encoder's own name replaces that encoder."""
        self.encoders = parameters.pop("encoders", self.encoders)
        if any(name in parameters for name, _ in self.encoders):
            self.encoders = [(name, parameters.pop(name, old)) for name, old in self.encoders]
        return super().set_params(**parameters)

    @property
    def vocabulary_(self) -> VocabularySet:
        members = tuple(encoder.vocabulary_ for encoder in self.encoders_)
        return VocabularySet(members, tuple(self.names_))

    def use_vocabulary(self, vocabulary: VocabularySet) -> Self:
        """Take these vocabularies, with the extractors and settings that they were built with."""
        self.set_params(vocabulary=vocabulary, n_words=None)._check_parameters()
        encoders = dict(self.encoders)
        for name, its_own in vocabulary.by_name(list(encoders)).items():
            encoders[name].use_vocabulary(its_own).set_params(vocabulary=None)
        return self

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn the vocabularies from the images `X`, and the weights if there are labels `y`.

        Images that share one of the `groups` are held out together, as repeat shots are.
        """
        self._fit(X, y, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """As `fit` and then `transform`, with less work. It also learns what is familiar."""
        images, encoded = self._fit(X, y, groups)
        rows, cues = self._transform(images, encoded)
        self._remember(rows, cues, groups)
        return rows

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Each encoder's column names, after its own name and two underscores."""
        check_is_fitted(self)
        pairs = zip(self.names_, self.encoders_, strict=True)
        return np.concatenate([f"{name}__" + e.get_feature_names_out() for name, e in pairs])

    def evidence(self, image: Any, coefficients: np.ndarray) -> Evidence:
        """As `Encoder.evidence`. Words are numbered through all the vocabularies in turn."""
        check_is_fitted(self)
        image, parts, first_word = self.prepare(cached(image)), [], 0
        ends = np.cumsum([0, *(encoder._width() for encoder in self.encoders_)])
        for encoder, weight, (start, stop) in zip(
            self.encoders_, self.weights_, pairwise(ends), strict=True
        ):
            part = encoder.evidence(image, coefficients[start:stop] * weight)
            parts.append(part._replace(words=part.words + first_word))
            first_word += encoder.vocabulary_.n_words
        return Evidence(*map(np.concatenate, zip(*parts, strict=True)))

    def check_saved(self) -> None:
        """Raise unless a loaded union has a name and a weight for each encoder."""
        check_shape(self, (len(self.encoders_),), "shares_", "weights_")
        self.vocabulary_.by_name([name for name, _ in self.encoders])

    @staticmethod
    def upgrade_saved(version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        """In format 1, every encoder ran."""
        StreamingEncoder.upgrade_saved(version, parameters, learned)
        if learned:
            learned["names_"] = [name for name, _ in parameters["encoders"]]
            learned["shares_"] = np.square(learned["weights_"])

    def _fit(self, X: Any, y: Any, groups: Any) -> tuple[Sequence[Any], dict[int, Any]]:
        """Fit. Return the images, ready to encode, and by position the results that are known."""
        X = as_images(X)
        pilot = Pilot.draw(len(X), y, groups) if self.weigh and y is not None else None
        self.revisions_: Revisions | None = None
        with self._training_images(X) as images:
            tried = self._try_encoders(images, pilot)
            shares, variances = self._weigh(pilot, len(tried))
            kept, weights = np.flatnonzero(shares), np.sqrt(shares / variances)
            self.names_ = [list(tried)[index] for index in kept]
            self.encoders_ = [tried[name] for name in self.names_]
            self.shares_ = shares[kept]
            self.weights_ = (weights[kept] / np.linalg.norm(weights)).astype(np.float32)
            if self._shrink_to_fit(images) or pilot is None:
                return images, {}
        return images, {
            position: _join([(pilot.rows[k][i], pilot.cues[k][i]) for k in kept], self.weights_)
            for i, position in enumerate(pilot.positions.tolist())
        }

    def _try_encoders(self, images: Sequence[Any], pilot: Pilot | None) -> dict[str, Encoder]:
        """Fit the encoders that are worth trying, and give their rows to the `pilot`."""
        encoders = candidates(self.encoders, self.vocabulary, self.n_words, self.random_state)
        sample = pilot.take(images) if pilot else images
        tried: dict[str, Encoder] = {}
        tiers = [encoders]
        if self.n_encoders:
            tiers, images = size_tiers(encoders), spread(sample, _IMAGES_FOR_WORDS)
        for tier in tiers:
            if tried and not is_worth_enlarging(list(tried.values()), sample, pilot):
                break
            fit_all(list(tier.values()), images, self.n_jobs, self._caption("Learning words"))
            tried |= tier
            if pilot:
                task = partial(each_row, [encoder._row_maker() for encoder in tier.values()])
                pilot.add(self._read(task, sample, self._caption("Trying encoders")))
        return tried

    def _weigh(self, pilot: Pilot | None, n_tried: int) -> tuple[np.ndarray, np.ndarray]:
        """The share of each encoder that was tried, or 0 to drop it, and its rows' variance."""
        if pilot is None or not pilot.comparison().is_possible:
            return np.full(n_tried, 1 / n_tried), np.ones(n_tried)
        costs = [mean_patches(cues) for cues in pilot.cues]
        rule = partial(Comparison.choose_weights, most=self.n_encoders, costs=costs)
        shares, self.revisions_ = pilot.choose(rule)
        return shares, np.array(pilot.variances)

    def _shrink_to_fit(self, images: Sequence[Any]) -> bool:
        """Learn fewer words if the rows would pass `max_bytes`, and say whether that happened."""
        needed = 4 * len(images) * self._width()
        if not self.max_bytes or needed <= self.max_bytes:
            return False
        for encoder in self.encoders_:
            encoder.max_words = max(1, encoder.vocabulary_.n_words * self.max_bytes // needed)
        fit_all(self.encoders_, images, self.n_jobs, self._caption("Learning fewer words"))
        return True

    def _width(self) -> int:
        return sum(encoder._width() for encoder in self.encoders_)

    def _row_maker(self) -> Callable[[Any], Encoded]:
        makers = [encoder._row_maker() for encoder in self.encoders_]
        return partial(_joined_row, makers, self.weights_)

    def _check_parameters(self) -> None:
        check_count("max_bytes", self.max_bytes, optional=True)
        check_count("n_words", self.n_words, optional=True)
        check_choice("weigh", self.weigh, [False, True])
        check_count("n_encoders", self.n_encoders, optional=True)
        if not self.encoders or not all(isinstance(e, Encoder) for _, e in self.encoders):
            raise BovwError("encoders must be a list of (name, encoder), such as ('a', VLAD()).")
        names = [*self.get_params(deep=False), *(name for name, _ in self.encoders)]
        if len(set(names)) < len(names) or any("__" in name for name in names):
            raise BovwError(
                "Give each encoder a name of its own, without two underscores in a row, that is "
                f"no parameter of EncoderUnion. These are {[name for name, _ in self.encoders]}."
            )
        if not isinstance(self.vocabulary, VocabularySet | None):
            raise BovwError(
                "A union needs a vocabulary for each of its encoders. Build them with the same "
                "preset, as in: bovw build-vocabulary --preset accurate"
            )


def _joined_row(makers: Sequence[Callable[..., Any]], weights: np.ndarray, image: Any) -> Encoded:
    return _join(each_row(makers, image), weights)


def _join(parts: Sequence[Encoded], weights: np.ndarray) -> Encoded:
    rows, cues = zip(*parts, strict=True)
    weighted = [row * weight for row, weight in zip(rows, weights, strict=True)]
    return np.concatenate(weighted), join_cues(cues)
