"""The named pipelines."""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from bovw._checks import check_choice
from bovw._errors import BovwError
from bovw.classifiers import KNN, LinearClassifier, NaiveBayes
from bovw.encoding import BagOfWords, EncoderUnion, FisherVector, TfIdf
from bovw.features import SIFT, DensePatches, DenseSIFT, Pixels

_TUNED_KNN = MappingProxyType({"n_neighbors": "auto", "local_scaling": True})


class Preset(NamedTuple):
    encoder: Callable[[Any], BaseEstimator]  # takes random_state
    counts: bool  # whether rows are word counts, which TF-IDF and naive Bayes need
    classifier: str
    knn: Mapping[str, Any] = _TUNED_KNN


_WORKING_SIZE = 160  # smaller images are enlarged to about this side


def _classic(random_state: Any) -> BaseEstimator:
    return BagOfWords(
        SIFT(min_size=_WORKING_SIZE),
        max_words=1200,
        soft_neighbors=2,
        fade_unfamiliar=True,
        random_state=random_state,
    )


def _dense(random_state: Any) -> BaseEstimator:
    return BagOfWords(
        DenseSIFT(12, 8, (1.0, 0.5, 0.35), color=0.3, min_size=_WORKING_SIZE),
        max_words=1024,
        pca_dims=32,
        whiten=0.5,
        pyramid_levels=3,
        soft_neighbors=3,
        fade_unfamiliar=True,
        random_state=random_state,
    )


def _fast(random_state: Any) -> BaseEstimator:
    return FisherVector(
        DenseSIFT(16, 8, (1.0, 0.7, 0.5, 0.35), color=0.3, min_size=_WORKING_SIZE),
        max_words=192,
        pca_dims=62,
        whiten=0.3,
        position=0.6,
        soft_neighbors=3,
        fade_unfamiliar=True,
        random_state=random_state,
    )


def _accurate(random_state: Any) -> BaseEstimator:
    fisher = partial(FisherVector, max_words=128, soft_neighbors=3, intra=True, mirror=True)
    on_sift = partial(fisher, pca_dims=62, whiten=0.4)
    on_patches = partial(fisher, pca_dims=30, whiten=0.7)
    sift = partial(DenseSIFT, min_size=_WORKING_SIZE)
    patches = partial(DensePatches, min_size=_WORKING_SIZE)
    outlines = patches(6, 3, (0.35, 0.2), color=0.3, brightness=0.0)
    encoders = [
        ("detail", on_sift(sift(16, 8, (1.0, 0.7, 0.5)), max_words=192, position=0.4)),
        ("texture", on_sift(sift(8, 8), max_words=64, pca_dims=64, whiten=0.2, rotate=True)),
        ("shape", on_sift(sift(16, 4, (0.5, 0.33, 0.22)), position=1.5)),
        ("pose", on_sift(sift(16, 4, (0.42, 0.28, 0.2)), position=1.5, mirror=False)),
        ("surface", on_patches(patches(6, 4), position=0.4)),
        ("shading", on_patches(outlines, position=1.5)),
    ]
    return EncoderUnion(encoders, fade_unfamiliar=True, random_state=random_state)


PRESETS = {
    "classic": Preset(_classic, counts=True, classifier="knn"),
    "dense": Preset(_dense, counts=True, classifier="knn", knn=_TUNED_KNN | {"n_components": 384}),
    "fast": Preset(_fast, counts=False, classifier="linear"),
    "accurate": Preset(_accurate, counts=False, classifier="linear"),
    "pixels": Preset(lambda _: Pixels(), counts=False, classifier="knn", knn={"metric": "l2"}),
}
CLASSIFIERS = {"knn": KNN, "nb": NaiveBayes, "linear": LinearClassifier}


def default_preset(classifier: str | None = None) -> str:
    """The most accurate preset, or the best of those that count words for KNN and naive Bayes."""
    return "dense" if classifier in ("knn", "nb") else "accurate"


def make_model(
    preset: str = "dense", classifier: str | None = None, random_state: Any = 0
) -> Pipeline:
    """An unfitted `Pipeline` with the steps `encode`, `weight` and `classify`.

    Parameters
    ----------
    preset : "classic", "dense", "fast", "accurate" or "pixels"
    classifier : "knn", "nb", "linear" or None
        None means the preset's own: linear for `fast` and `accurate`, otherwise KNN.
    random_state : int, RandomState or None
    """
    check_choice("preset", preset, PRESETS)
    chosen = PRESETS[preset]
    classifier = chosen.classifier if classifier is None else classifier
    check_choice("classifier", classifier, CLASSIFIERS)
    if classifier == "nb" and not chosen.counts:
        raise BovwError(
            f"Naive Bayes models word counts, but the rows of the {preset} preset are not counts. "
            "Use linear or knn, or the dense preset."
        )
    settings = {"class_weight": "balanced", **chosen.knn} if classifier == "knn" else {}
    return Pipeline(
        [
            ("encode", chosen.encoder(random_state)),
            ("weight", TfIdf(keep_faded=True) if chosen.counts else "passthrough"),
            ("classify", CLASSIFIERS[classifier](calibrate=True, **settings)),
        ]
    )
