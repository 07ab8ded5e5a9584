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
from bovw.encoding import (
    BagOfWords,
    Encoder,
    EncoderUnion,
    FisherVector,
    MaxPooling,
    Outliers,
    TfIdf,
)
from bovw.features import SIFT, DensePatches, DenseSIFT, Pixels

_TUNED_KNN = MappingProxyType({"n_neighbors": "auto", "local_scaling": True})


class Preset(NamedTuple):
    encoder: Callable[[Any], BaseEstimator]  # takes random_state
    counts: bool  # whether rows are word counts, which TF-IDF and naive Bayes need
    classifier: str
    knn: Mapping[str, Any] = _TUNED_KNN
    idf: str = "smooth"
    alpha: float = 1.0  # of naive Bayes


_MIN_SIZE = 160  # smaller images are enlarged to about this side


def _area(side: int) -> dict[str, Any]:
    """A working size by area, so that a long strip keeps as many pixels as a square."""
    return {"min_size": _MIN_SIZE, "max_side": None, "max_pixels": side**2}


def _classic(random_state: Any) -> BaseEstimator:
    return BagOfWords(
        extractor=SIFT(min_size=_MIN_SIZE),
        max_words=1200,
        soft_neighbors=2,
        fade_unfamiliar=True,
        random_state=random_state,
    )


def _colour_sift(color: float) -> DenseSIFT:
    scales = 1.0, 0.7, 0.5, 0.35
    return DenseSIFT(patch_size=16, step=8, scales=scales, damping=5.0, color=color, **_area(320))


def _dense(random_state: Any) -> BaseEstimator:
    return BagOfWords(
        extractor=_colour_sift(color=0.3),
        max_words=768,
        pca_dims=40,
        whiten=0.8,
        pyramid_levels="auto",
        align=True,
        soft_neighbors=3,
        fade_unfamiliar=True,
        random_state=random_state,
    )


def _fast(random_state: Any) -> BaseEstimator:
    return FisherVector(
        extractor=_colour_sift(color=0.6),
        max_words=192,
        pca_dims=62,
        whiten=0.5,
        position=0.8,
        soft_neighbors=3,
        align=True,  # with no mirror or turn to align, this only allows the quicker arithmetic
        fade_unfamiliar=True,
        random_state=random_state,
    )


def _accurate(random_state: Any) -> BaseEstimator:
    return EncoderUnion(
        [*_upright_encoders().items(), *_turned_encoders().items()],
        n_encoders=5,
        max_bytes=1_700_000_000,
        fade_unfamiliar=True,
        random_state=random_state,
    )


_sift = partial(DenseSIFT, **_area(288))
_patches = partial(DensePatches, **_area(288))
_large_sift = partial(_sift, patch_size=16, step=4, scales=(0.45, 0.3, 0.2))
_ALIGNED: Mapping[str, Any] = {"align": True, "max_descriptors": 12_000}
_TURNED: Mapping[str, Any] = {"mirror": True, "rotate": True, "soft_neighbors": 2, **_ALIGNED}


def _upright_encoders() -> dict[str, Encoder]:
    """For scenes and objects, which have an up. Only `pose` tells left from right."""
    fisher: Callable[..., Encoder] = partial(
        FisherVector, pca_dims=30, mirror=True, intra=True, soft_neighbors=3, **_ALIGNED
    )
    detail = _sift(patch_size=16, step=8, scales=(1.0, 0.7, 0.5))
    texture = _sift(patch_size=8, step=8, scales=(1.0,))
    outline = partial(_large_sift, root=False, damping=8.0)  # strong edges count for more
    surface = _patches(patch_size=6, step=6)
    shading = _patches(
        patch_size=6, step=2, scales=(0.35, 0.24, 0.16), damping=10.0, brightness=0.0
    )
    many_words = {"max_words": 256, "max_descriptors": 16_000}
    return {
        "detail": fisher(detail, **many_words, whiten=0.5, position=0.8),
        "texture": fisher(texture, max_words=128, whiten=0.5, position=0.5),
        "shape": fisher(outline(), **many_words, whiten=0.6, position=2.0),
        "pose": fisher(
            outline(), max_words=192, pca_dims=46, whiten=0.6, position=2.0, mirror=False
        ),
        "surface": fisher(surface, max_words=128, whiten=0.7, position=0.6),
        "shading": fisher(shading, max_words=192, whiten=0.7, position=2.0),
    }


def _turned_encoders() -> dict[str, Encoder]:
    """For parts, cells and aerial views, which mean the same under every mirror and turn."""
    fisher: Callable[..., Encoder] = partial(FisherVector, **_TURNED)
    grain = _sift(patch_size=16, step=4, damping=4.0)
    tint = _patches(patch_size=6, step=2, scales=(0.6, 0.3), damping=8.0)
    # Strong damping leaves only what has real contrast.
    scales = 1.0, 0.7, 0.5, 0.3
    marks = _sift(patch_size=16, step=4, scales=scales, root=False, damping=25.0, relative=True)
    spots = _patches(
        patch_size=12, step=2, scales=(0.5, 0.25), damping=30.0, relative=True, brightness=0.0
    )
    specks = DenseSIFT(
        patch_size=16, step=8, root=False, damping=100.0, relative=True, **_area(1024)
    )
    return {
        "grain": fisher(grain, max_words=64, pca_dims=64, whiten=0.4),
        "rings": fisher(_large_sift(), max_words=64, pca_dims=62, whiten=0.5, position=1.0),
        "tint": fisher(tint, max_words=128, pca_dims=32, whiten=0.9, power=0.3, soft_neighbors=3),
        "marks": MaxPooling(marks, max_words=256, pca_dims=32, whiten=0.6, **_TURNED),
        "spots": MaxPooling(spots, max_words=32, pca_dims=48, whiten=0.7, **_TURNED),
        "specks": Outliers(specks, max_words=4, pca_dims=64, whiten=0.8, **_TURNED),
    }


PRESETS = {
    "classic": Preset(_classic, counts=True, classifier="knn"),
    "dense": Preset(
        _dense,
        counts=True,
        classifier="knn",
        knn=_TUNED_KNN | {"n_components": 384},
        idf="collection",
        alpha=0.5,
    ),
    "fast": Preset(_fast, counts=False, classifier="linear"),
    "accurate": Preset(_accurate, counts=False, classifier="linear"),
    "pixels": Preset(lambda _: Pixels(), counts=False, classifier="knn", knn={"metric": "l2"}),
}
CLASSIFIERS = {"knn": KNN, "nb": NaiveBayes, "linear": LinearClassifier}


def default_preset(classifier: str | None = None) -> str:
    """The most accurate preset, or the best of those that count words for KNN and naive Bayes."""
    return "dense" if classifier in ("knn", "nb") else "accurate"


def make_model(
    preset: str | None = None, classifier: str | None = None, random_state: Any = 0
) -> Pipeline:
    """Make one of the ready-made models, which go from images to labels.

    Parameters
    ----------
    preset : "accurate", "fast", "dense", "classic", "pixels" or None
        `accurate` lets the data choose among twelve encoders. `fast` is one Fisher vector. `dense`
        and `classic` count words, on a grid or at keypoints. `pixels` is the baseline without
        words. None means `accurate`, or `dense` if the classifier is "knn" or "nb".
    classifier : "linear", "knn", "nb" or None
        None means the preset's own: linear for `fast` and `accurate`, otherwise KNN.
    random_state : int, RandomState or None
        Fixes every random choice.

    Returns
    -------
    sklearn.pipeline.Pipeline
        An unfitted pipeline with the steps `encode`, `weight` and `classify`.

    Examples
    --------
    >>> [type(step).__name__ for step in make_model("dense", "nb")]
    ['BagOfWords', 'TfIdf', 'NaiveBayes']
    """
    preset = default_preset(classifier) if preset is None else preset
    check_choice("preset", preset, PRESETS)
    chosen = PRESETS[preset]
    classifier = chosen.classifier if classifier is None else classifier
    check_choice("classifier", classifier, CLASSIFIERS)
    if classifier == "nb" and not chosen.counts:
        raise BovwError(
            f"Naive Bayes models word counts, but the rows of the {preset} preset are not counts. "
            "Use linear or knn, or the dense preset."
        )
    settings = {"knn": {"balanced": True, **chosen.knn}, "nb": {"alpha": chosen.alpha}}
    weight = TfIdf(idf=chosen.idf, keep_faded=True) if chosen.counts else "passthrough"
    return Pipeline(
        [
            ("encode", chosen.encoder(random_state)),
            ("weight", weight),
            ("classify", CLASSIFIERS[classifier](calibrate=True, **settings.get(classifier, {}))),
        ]
    )
