"""Looking inside a model: through a search, `Augmented`, nested pipelines and unions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import has_fit_parameter

from bovw.classifiers import Augmented
from bovw.classifiers.base import Classifier
from bovw.encoding import Encoder, EncoderUnion, TfIdf
from bovw.features import ImageReader, ImageTransformer

_LEFT_OUT = (None, "passthrough", "drop")


def best_model(model: Any) -> Any:
    """The winner of a fitted search, and any other model as it is."""
    return getattr(model, "best_estimator_", model)


def members(model: Any) -> list[tuple[str, Any]]:
    """The named estimators directly inside `model`: its fitted copies, where it has made any."""
    if isinstance(model, Pipeline):
        named = model.steps
    elif isinstance(model, FeatureUnion):
        named = model.transformer_list
    elif isinstance(model, Augmented):
        named = [("estimator", getattr(model, "estimator_", model.estimator))]
    elif isinstance(model, EncoderUnion):
        named = _encoders(model)
    else:
        named = []
    return [(name, best_model(member)) for name, member in named if member not in _LEFT_OUT]


def walk(model: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """`model` and every estimator inside it, each after the names that lead to it."""
    model = best_model(model)
    yield path, model
    for name, member in members(model):
        yield from walk(member, (*path, name))


def steps(model: Any) -> list[Any]:
    """The estimators that an image passes in turn. A union counts as one."""
    model = best_model(model)
    if isinstance(model, Pipeline | Augmented):
        return [step for _, member in members(model) for step in steps(member)]
    return [model]


def readers(model: Any) -> list[Any]:
    """The estimators that are handed the images: the first step, or those of a `FeatureUnion`."""
    model = best_model(model)
    if isinstance(model, Pipeline):
        return readers(members(model)[0][1])
    if isinstance(model, FeatureUnion):
        return [reader for _, member in members(model) for reader in readers(member)]
    return [model]


def as_seen(model: Any, image: Any) -> Any:
    """`image` in the channels and the intensity range that the model has learned, if any."""
    first = readers(steps(model)[0])[0]
    return first.prepare(image) if isinstance(first, ImageReader) else image


def augmentation(model: Any) -> Augmented | None:
    """The `Augmented` that makes views of the images, if there is one."""
    first = readers(model)[0]
    return first if isinstance(first, Augmented) else None


def choices(step: Any) -> dict[str, Any]:
    """What a fitted estimator chose for each parameter left at "auto", or a union for its parts."""
    if isinstance(step, EncoderUnion) and hasattr(step, "weights_"):
        shares = dict(zip(step.names_, map(float, step.shares_), strict=True))
        area = max(one.vocabulary_.extractor.max_pixels or 0 for one in step.encoders_)
        size = {"max_pixels": area} if area else {}
        return {"encoders": shares, "symmetry": _symmetry(step.encoders_)} | size
    own = step.get_params(deep=False).items()
    left = [key for key, value in own if isinstance(value, str) and value == "auto"]
    chosen = {key: getattr(step, f"{key}_") for key in left if hasattr(step, f"{key}_")}
    return {key: np.asarray(value).tolist() for key, value in chosen.items()}


def group_keywords(model: Any, groups: Any) -> dict[str, Any]:
    """The keywords of `model.fit` that hand `groups` to every step that takes them."""
    if groups is None:
        return {}
    if not isinstance(model, Pipeline):
        return {"groups": groups} if has_fit_parameter(model, "groups") else {}
    inner = ((name, group_keywords(step, groups)) for name, step in members(model))
    return {f"{name}__{key}": groups for name, keywords in inner for key in keywords}


def set_everywhere(model: Any, name: str, value: object) -> None:
    """Set a parameter on each of bovw's own estimators in `model` that has it, fitted or not."""
    for _, outer in walk(model):
        for part in (outer, *outer.get_params().values()):
            if isinstance(part, ImageTransformer | TfIdf | Classifier) and hasattr(part, name):
                setattr(part, name, value)


def _symmetry(encoders: list[Encoder]) -> str:
    """The changes of an image that none of the `encoders` can see."""
    if all(encoder.mirror for encoder in encoders):
        return "mirrors and turns" if all(one.rotate for one in encoders) else "mirrors"
    return "turns" if all(encoder.rotate for encoder in encoders) else "none"


def _encoders(union: EncoderUnion) -> list[tuple[str, Any]]:
    if not hasattr(union, "encoders_"):
        return list(union.encoders)
    return list(zip(union.names_, union.encoders_, strict=True))
