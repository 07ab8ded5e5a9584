"""The named pipelines."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from bovw._checks import check_choice
from bovw._errors import BovwError
from bovw.classifiers import KNN, LinearClassifier, NaiveBayes
from bovw.encoding import BagOfWords, EncoderUnion, FisherVector, TfIdf
from bovw.features import SIFT, DensePatches, DenseSIFT, Pixels


class Preset(NamedTuple):
    encoder: Callable[[Any], BaseEstimator]  # takes random_state
    counts: bool  # whether rows are word counts, which TF-IDF and naive Bayes need
    classifier: str
    metric: str = "cosine"  # if the classifier is KNN


def _classic(random_state: Any) -> BaseEstimator:
    return BagOfWords(SIFT(min_size=128), max_words=1000, random_state=random_state)


def _dense(random_state: Any) -> BaseEstimator:
    return BagOfWords(
        DenseSIFT(step=8, scales=(1.0, 0.7, 0.5), min_size=128),
        max_words=512,
        pca_dims=32,
        pyramid_levels=3,
        random_state=random_state,
    )


def _fast(random_state: Any) -> BaseEstimator:
    return FisherVector(
        DenseSIFT(step=8, scales=(1.0, 0.7, 0.5), color=1.0, min_size=128),
        pca_dims=62,
        whiten=0.5,
        position=1.0,
        random_state=random_state,
    )


def _accurate(random_state: Any) -> BaseEstimator:
    fisher = partial(FisherVector, max_words=128, soft_neighbors=3, intra=True, mirror=True)
    on_sift = partial(fisher, pca_dims=62, whiten=0.4)
    on_patches = partial(fisher, pca_dims=30, whiten=0.7)
    sift = partial(DenseSIFT, damping=2.0, min_size=160)
    patches = partial(DensePatches, min_size=160)
    coarse = (0.5, 0.35, 0.25, 0.18)
    encoders = [
        ("detail", on_sift(sift(12, 6, (1.0, 0.7, 0.5)), position=0.4)),
        ("texture", on_sift(sift(8, 8, (1.0, 0.5)), pca_dims=64, rotate=True)),
        ("shape", on_sift(sift(16, 4, coarse), position=1.5)),
        ("pose", on_sift(sift(16, 4, coarse), position=1.5, mirror=False)),
        ("surface", on_patches(patches(6, 4, (1.0, 0.5)), position=0.4, max_words=256)),
        ("shading", on_patches(patches(6, 2, coarse[1:], color=0.3, brightness=0.0), position=1.5)),
    ]
    return EncoderUnion(encoders, random_state=random_state)


PRESETS = {
    "classic": Preset(_classic, counts=True, classifier="knn"),
    "dense": Preset(_dense, counts=True, classifier="knn"),
    "fast": Preset(_fast, counts=False, classifier="linear"),
    "accurate": Preset(_accurate, counts=False, classifier="linear"),
    "pixels": Preset(lambda _: Pixels(), counts=False, classifier="knn", metric="l2"),
}
CLASSIFIERS = {"knn": KNN, "nb": NaiveBayes, "linear": LinearClassifier}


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
            f"Naive Bayes models word counts, but the rows of the {preset} preset are not counts "
            "(a Fisher vector even has negative values). Use linear or knn, or the dense preset."
        )
    settings = {"metric": chosen.metric} if classifier == "knn" else {}
    return Pipeline(
        [
            ("encode", chosen.encoder(random_state)),
            ("weight", TfIdf(copy=False) if chosen.counts else "passthrough"),
            ("classify", CLASSIFIERS[classifier](calibrate=True, **settings)),
        ]
    )
