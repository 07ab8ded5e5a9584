"""Several encoders side by side."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from bovw._checks import check_choice, check_count
from bovw._errors import BovwError
from bovw._runtime.progress import track
from bovw._saved import Saved
from bovw.datasets.labels import check_labels
from bovw.encoding.base import Encoder
from bovw.encoding.block_weights import learn_block_weights, sample_rows
from bovw.encoding.novelty import join_cues
from bovw.encoding.streaming import Evidence, StreamingEncoder
from bovw.images import as_images, cached
from bovw.vocabulary import VocabularySet


class EncoderUnion(StreamingEncoder):
    """Joins the rows of several encoders, each weighted by how much it says about the labels.

    Unlike scikit-learn's `FeatureUnion`, it reads each image once and holds each row once.

    Parameters
    ----------
    encoders : list of (name, encoder)
        Their parameters can be set as `name__parameter`. All should read images, not descriptors.
    n_words : int or None
        Replaces that parameter of every encoder.
    vocabulary : VocabularySet or None
        The `vocabulary_` of a fitted union.
    weigh : bool
        Learn the weights when `fit` is given labels. Otherwise they are equal.
    max_bytes : int or None
        If the training rows would take more memory, every `max_words` is lowered until they fit.
        An exact `n_words` or a given vocabulary is left as it is.
    channels : sequence of int or None
        The channels of each image to use, counted from 0. None means all.
    fade_unfamiliar : bool
        Shorten the row of an image that is unlike the training images, so that bovw's calibrated
        classifiers keep its label but lose their confidence. The presets set it.
    n_jobs, verbose, random_state
        As for `Encoder`. They replace those of the encoders.

    Attributes
    ----------
    vocabulary_ : VocabularySet
    encoders_ : list of fitted encoders
    weights_ : array of shape (n_encoders,)
        The factor on each encoder's columns. The squares sum to 1.
    intensity_ : Intensity
        The channels and the range of the training images.
    novelty_ : Novelty or None
        What the training images were like. Only `fit_transform` learns it.
    """

    saved = Saved(learned=("encoders_", "weights_", "intensity_"), optional=("novelty_",))

    def __init__(
        self,
        encoders: Sequence[tuple[str, Encoder]],
        n_words: int | None = None,
        vocabulary: VocabularySet | None = None,
        *,
        weigh: bool = True,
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
        self.max_bytes = max_bytes
        self.channels = channels
        self.fade_unfamiliar = fade_unfamiliar
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters = super().get_params(deep=False)
        for name, encoder in self.encoders if deep else ():
            parameters[name] = encoder
            parameters |= {f"{name}__{key}": value for key, value in encoder.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        self.encoders = parameters.pop("encoders", self.encoders)
        if any(name in parameters for name, _ in self.encoders):
            self.encoders = [(name, parameters.pop(name, old)) for name, old in self.encoders]
        return super().set_params(**parameters)

    @property
    def vocabulary_(self) -> VocabularySet:
        return VocabularySet(tuple(encoder.vocabulary_ for encoder in self.encoders_))

    def use_vocabulary(self, vocabulary: VocabularySet) -> Self:
        """Take these vocabularies, with the extractors and settings that they were built with."""
        self.set_params(vocabulary=vocabulary, n_words=None)._check_parameters()
        for (_, encoder), its_own in zip(self.encoders, vocabulary.members, strict=True):
            encoder.use_vocabulary(its_own).set_params(vocabulary=None)
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the vocabularies from the images `X`, and the weights if there are labels `y`."""
        y = check_labels(y)
        images = self._fit_words(X, y)
        if self.weigh and y is not None:
            chosen = sample_rows(len(images))
            self._weigh(super()._transform([images[i] for i in chosen])[0], np.asarray(y)[chosen])
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """As `fit` and then `transform`, but each image is encoded once."""
        y = check_labels(y)
        rows, cues = super()._transform(self._fit_words(X, y))
        self._learn_novelty(rows, cues)
        if self.weigh and y is not None:
            chosen = sample_rows(len(rows))
            self._weigh(rows[chosen], np.asarray(y)[chosen])
        rows *= np.repeat(self.weights_, self._widths())
        return rows

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Each encoder's column names, after its own name and two underscores."""
        check_is_fitted(self)
        pairs = zip(self.encoders, self.encoders_, strict=True)
        return np.concatenate([f"{name}__" + e.get_feature_names_out() for (name, _), e in pairs])

    def evidence(self, image: Any, coefficients: np.ndarray) -> Evidence:
        """As `Encoder.evidence`. Words are numbered through all the vocabularies in turn."""
        check_is_fitted(self)
        image, parts, first_word = self.prepare(cached(image)), [], 0
        for encoder, weight, columns in zip(
            self.encoders_, self.weights_, self._blocks(), strict=True
        ):
            part = encoder.evidence(image, coefficients[columns] * weight)
            parts.append(part._replace(words=part.words + first_word))
            first_word += encoder.vocabulary_.n_words
        return Evidence(*map(np.concatenate, zip(*parts, strict=True)))

    def _check_parameters(self) -> None:
        check_count("max_bytes", self.max_bytes, optional=True)
        check_count("n_words", self.n_words, optional=True)
        check_choice("weigh", self.weigh, [False, True])
        if not self.encoders or not all(isinstance(e, Encoder) for _, e in self.encoders):
            raise BovwError("encoders must be a list of (name, BagOfWords, VLAD or FisherVector).")
        names = [*self.get_params(deep=False), *(name for name, _ in self.encoders)]
        if len(set(names)) < len(names) or any("__" in name for name in names):
            raise BovwError(
                "Give each encoder a name of its own, without two underscores in a row, that is "
                f"no parameter of EncoderUnion. These are {[name for name, _ in self.encoders]}."
            )
        given, count = self.vocabulary, len(self.encoders)
        if given is not None and len(getattr(given, "members", ())) != count:
            raise BovwError(
                f"These {count} encoders need {count} vocabularies. Build them with the same "
                "preset, as in: bovw build-vocabulary --preset accurate"
            )

    def _fit(self, images: Sequence[Any]) -> Self:
        self.novelty_ = None
        self.encoders_ = self._fit_encoders(images, [e.max_words for _, e in self.encoders])
        needed = 4 * len(images) * sum(self._widths())
        if self.max_bytes and needed > self.max_bytes:
            fewer = [e.vocabulary_.n_words * self.max_bytes // needed for e in self.encoders_]
            self.encoders_ = self._fit_encoders(images, [max(1, count) for count in fewer])
        self.weights_ = np.full(len(self.encoders), len(self.encoders) ** -0.5, np.float32)
        return self

    def _fit_encoders(self, images: Sequence[Any], max_words: list[int]) -> list[Encoder]:
        # One seed for all, so that they sample the same images, which are then read once.
        seed = check_random_state(self.random_state).randint(2**31)
        encoders = [clone(encoder) for _, encoder in self.encoders]
        for index, encoder in enumerate(encoders):
            encoder.set_params(
                n_jobs=self.n_jobs,
                verbose=False,
                random_state=seed,
                n_words=self.n_words or encoder.n_words,
                max_words=max_words[index],
                vocabulary=self.vocabulary.members[index]
                if self.vocabulary
                else encoder.vocabulary,
            )._check_parameters()
        tracked = track(encoders, len(encoders), self._caption("Learning words"))
        return [encoder._fit(images) for encoder in tracked]

    def _fit_words(self, X: Any, y: Any) -> Sequence[Any]:
        images = as_images(X)
        check_consistent_length(range(len(images)), y)
        return self._fit_keeping(images)

    def _weigh(self, rows: np.ndarray, labels: np.ndarray) -> None:
        blocks = [rows[:, columns] for columns in self._blocks()]
        self.weights_ = learn_block_weights(blocks, labels, self.n_jobs)

    def _widths(self) -> list[int]:
        return [encoder._width() for encoder in self.encoders_]

    def _width(self) -> int:
        return sum(self._widths())

    def _blocks(self) -> list[slice]:
        ends = np.cumsum([0, *self._widths()])
        return [slice(start, stop) for start, stop in pairwise(ends)]

    def _row_maker(self) -> Callable[[Any], tuple[np.ndarray, np.ndarray]]:
        return partial(_joined_row, [encoder._row_maker() for encoder in self.encoders_])

    def _transform(self, images: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        rows, cues = super()._transform(images)
        rows *= np.repeat(self.weights_, self._widths())
        return rows, cues


def _joined_row(makers: Sequence[Callable[..., Any]], image: Any) -> tuple[np.ndarray, np.ndarray]:
    image = cached(image)
    rows, cues = zip(*(make(image) for make in makers), strict=True)
    return np.concatenate(rows), join_cues(cues)
