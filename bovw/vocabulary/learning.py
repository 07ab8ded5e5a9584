"""Learning a vocabulary: sample descriptors, project them, and cluster them into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from bovw._checks import check_choice, check_count, check_range
from bovw._errors import BovwError
from bovw._runtime.threads import map_blocks, serial_libraries
from bovw.features import Extractor, LocalFeatures
from bovw.features.symmetry import ITSELF, Symmetry
from bovw.vocabulary.alignment import Alignment
from bovw.vocabulary.kmeans import KMEANS, fit_mixture, learn_centres, word_statistics
from bovw.vocabulary.projection import learn_projection
from bovw.vocabulary.sampling import sample_descriptors, spread_over_views
from bovw.vocabulary.vocabulary import Vocabulary

# What a vocabulary records of how it was learned, with the value of each when none is stated.
SETTINGS: Mapping[str, Any] = {
    "pca_dims": None,
    "whiten": 0.0,
    "center": False,
    "position": 0.0,
    "kmeans": "minibatch",
    "mixture": False,
    "align": False,
}

_PCA_SAMPLE = 30_000
_LEAST_DESCRIPTORS_PER_WORD = 4


@dataclass(frozen=True)
class VocabularyLearner:
    """The plan for learning a vocabulary. An encoder makes one from its parameters.

    `views` are the mirror images and turns that the words must cover. `settings` holds only those
    of `SETTINGS` that the user stated. `BagOfWords` describes the others.
    """

    extractor: Extractor
    n_words: int | None = None
    max_words: int = 400
    max_descriptors: int | None = None
    views: tuple[Symmetry, ...] = ITSELF
    settings: Mapping[str, Any] = field(default_factory=dict)

    def learn(
        self,
        images: Sequence[Any],
        random_state: Any = 0,
        n_jobs: int | None = None,
        caption: str | None = None,
    ) -> Vocabulary:
        """Learn words from a sample of the patches of `images`."""
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
        sample = sample_descriptors(
            self.extractor, images, self._sample_size(), rng, n_jobs, caption
        )
        n_words, settings = (
            self._word_count(len(sample), len(images)),
            {**SETTINGS, **self.settings},
        )
        with serial_libraries:
            alignment = None
            if settings["align"] and self.views != ITSELF:
                alignment = Alignment.learn(
                    sample, self.extractor, self.views, settings["position"]
                )
                sample = alignment.apply(sample)
            else:
                spread_over_views(sample, self.extractor, self.views)
            space = _learn_space(sample, self.extractor, settings)
        points = np.vstack(
            map_blocks(lambda part: space.project(sample[part]), len(sample), 8192, n_jobs)
        )
        centres = learn_centres(
            points, n_words, settings["kmeans"], int(rng.integers(2**31)), n_jobs
        )
        variances, priors = word_statistics(points, centres, n_jobs)
        if settings["mixture"] and len(points) > 1:  # scikit-learn refuses a single point
            centres, variances, priors = fit_mixture(points, centres, variances, priors)
        return replace(
            space, centres=centres, variances=variances, priors=priors, alignment=alignment
        )

    def check_parameters(self) -> None:
        """Raise if a parameter is invalid, before any image is read."""
        self.extractor.check_parameters()
        for view in self.views[1:2]:
            self.extractor.reorder(view)  # raises if it cannot
        settings = {**SETTINGS, **self.settings}
        check_count("n_words", self.n_words, optional=True)
        check_count("max_words", self.max_words)
        check_count("max_descriptors", self.max_descriptors, optional=True)
        check_count("pca_dims", settings["pca_dims"], optional=True)
        check_range("whiten", settings["whiten"], 0, 1)
        check_range("position", settings["position"], 0)
        check_choice("kmeans", settings["kmeans"], KMEANS)
        for name in ("center", "mixture", "align"):
            check_choice(name, settings[name], [False, True])

    def check_agrees(self, vocabulary: Vocabulary) -> None:
        """Raise if the extractor or a stated setting is not what `vocabulary` was learned with."""
        if not vocabulary.extractor.same_as(self.extractor):
            raise BovwError(
                f"The vocabulary was learned with the extractor {vocabulary.extractor!r}, so its "
                f"words mean nothing to {self.extractor!r}. Set extractor=None to use its own."
            )
        aligned = vocabulary.alignment
        if aligned and self.views != ITSELF and not np.array_equal(aligned.views, self.views):
            raise BovwError(
                "The vocabulary aligns patches over other views than mirror and rotate ask for. "
                "Leave both at False, or learn a new vocabulary."
            )
        theirs = {**SETTINGS, **vocabulary.settings, "n_words": vocabulary.n_words}
        stated = {**self.settings, "n_words": self.n_words or vocabulary.n_words}
        if "mixture" not in vocabulary.settings:  # words from elsewhere may be of either kind
            stated.pop("mixture", None)
        for name, value in stated.items():
            if value != theirs[name]:
                raise BovwError(
                    f"{name}={value!r} conflicts with the vocabulary, which has {name}="
                    f"{theirs[name]!r}. Leave {name} at None, or learn a new vocabulary."
                )

    def _sample_size(self) -> int:
        wanted = int(self.n_words or self.max_words)
        return self.max_descriptors or max(wanted, min(max(50 * wanted, 30_000), 500_000))

    def _word_count(self, n_descriptors: int, n_images: int) -> int:
        if self.n_words is None:
            return min(self.max_words, max(1, n_descriptors // _LEAST_DESCRIPTORS_PER_WORD))
        if self.n_words > n_descriptors:
            advice = (
                "raise max_descriptors" if n_descriptors == self._sample_size() else "add images"
            )
            raise BovwError(
                f"n_words={self.n_words} needs at least {self.n_words} descriptors, but these "
                f"{n_images} images gave {n_descriptors}. Lower n_words or {advice}."
            )
        return self.n_words


def _learn_space(
    sample: LocalFeatures, extractor: Extractor, settings: dict[str, Any]
) -> Vocabulary:
    """A vocabulary that projects as the `settings` ask, and has one word, at the origin."""
    descriptors, whiten = sample.descriptors[:_PCA_SAMPLE], settings["whiten"]
    n_dims = settings["pca_dims"] or descriptors.shape[1]
    mean, components, position_scale = None, None, 0.0
    if settings["pca_dims"] or whiten or settings["center"]:
        mean = descriptors.mean(axis=0, dtype=np.float64)
    if settings["pca_dims"] or whiten:
        components = learn_projection(descriptors, n_dims, whiten)
    if settings["position"]:
        points = descriptors if components is None else descriptors @ components.astype(np.float32)
        position_scale = settings["position"] * (float(np.sqrt(points.var(axis=0).sum())) or 1)
        n_dims += 2
    return Vocabulary(
        np.zeros((1, n_dims)),
        extractor,
        mean=mean,
        components=components,
        position_scale=position_scale,
        settings=settings,
    )
