"""The HTML report: one page that needs no other file."""

import io
from base64 import b64encode
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from PIL import Image
from rich.cells import cell_len

from bovw._errors import UnreadableImageError
from bovw._runtime.threads import map_images
from bovw._text import printable
from bovw.evaluation import Evaluation
from bovw.evaluation.robustness import Robustness
from bovw.images import load_picture
from bovw.plots.robustness import plot_robustness
from bovw.plots.scores import plot_calibration
from bovw.plots.text import image_name, shortened
from bovw.storage.outputs import save_page

_MISTAKES = 24
_THUMBNAIL = 256
_NAME_WIDTH = 24
_UNSHOWN = {"verbose", "n_jobs", "copy", "memory", "steps", "encoders", "transformer_list"}


def write_report(
    path: str | Path,
    evaluation: Evaluation,
    model: Any = None,
    *,
    robustness: Robustness | None = None,
    title: str = "Evaluation",
    force: bool = False,
) -> None:
    """Write an `Evaluation` as one HTML page, with the `model`'s settings and the `robustness`.

    The page holds thumbnails and names of the images that were most confidently mistaken.
    An existing file that is not such a report is replaced only with `force`.
    """
    page = _template().render(
        title=title,
        result=evaluation,
        matrix=_matrix(evaluation),
        calibration=_calibration(evaluation),
        mistakes=_mistakes(evaluation),
        robustness=robustness,
        robustness_plot=robustness and _embedded(plot_robustness(robustness)),
        settings=[] if model is None else list(_settings("model", model)),
        version=version("bovw"),
    )
    save_page(page, path, "report", force=force)


def _template() -> Any:
    environment = Environment(
        loader=PackageLoader("bovw.plots", ""),
        autoescape=True,
        finalize=printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": "{:.1%}".format, "number": "{:,}".format}
    return environment.get_template("report.html.jinja")


def _matrix(evaluation: Evaluation) -> dict[str, Any]:
    """The browser draws it, since it has fonts for every script and can name the cell in hand."""
    counts, side = evaluation.confusion_matrix, len(evaluation.classes)
    cell, sizes = min(44, max(10, 760 // side)), counts.sum(axis=1)
    names = [shortened(printable(label), _NAME_WIDTH) for label in evaluation.classes]
    font = min(13, cell - 1)
    return {
        "cell": cell,
        "font": font,
        "names": names,
        "margin": round(12 + font * max(map(_ems, names))),
        "cells": [
            (row, column, counts[row, column], counts[row, column] / sizes[row])
            for row, column in np.argwhere(counts)
        ],
    }


def _ems(text: str) -> float:
    """A generous guess at its width, since the reader's font is not known."""
    return sum(1 if c.isupper() or c in "mw…" else 0.62 * cell_len(c) for c in text)


def _calibration(evaluation: Evaluation) -> str | None:
    if not evaluation.reliability:
        return None
    figure = Figure((4.4, 4.2), layout="constrained")
    plot_calibration(evaluation, ax=figure.subplots())
    return _embedded(figure)


def _mistakes(evaluation: Evaluation) -> list[dict[str, Any]]:
    wrong, sure = np.flatnonzero(~evaluation.correct), evaluation.confidences
    if sure is not None:
        wrong = wrong[np.argsort(-sure[wrong], kind="stable")]
    shown = wrong[:_MISTAKES].tolist()
    thumbnails = map_images(_thumbnail, [evaluation.images[place] for place in shown])
    return [
        {
            "thumbnail": thumbnail,
            "name": image_name(evaluation.images[place], f"image {place}"),
            "label": evaluation.classes[evaluation.truth[place]],
            "answer": evaluation.classes[evaluation.answers[place]],
            "confidence": None if sure is None else sure[place],
        }
        for place, thumbnail in zip(shown, thumbnails, strict=True)
    ]


def _thumbnail(image: Any) -> str | None:
    """Made from the pixels alone, so that no location or other metadata comes along."""
    try:
        pixels = load_picture(image, _THUMBNAIL).pixels
    except UnreadableImageError:  # moved since it was scored, or precomputed descriptors
        return None
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=82)
    return _data_url("image/jpeg", file)


def _embedded(figure: Figure) -> str:
    figure.savefig(file := io.BytesIO(), format="png", dpi=160, metadata={"Software": None})
    return _data_url("image/png", file)


def _data_url(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{b64encode(file.getvalue()).decode()}"


def _settings(name: str, step: Any) -> Iterator[tuple[str, str, dict[str, str]]]:
    """The name, class and parameters of `step`, and then of each estimator inside it."""
    step = getattr(step, "best_estimator_", step)
    if not hasattr(step, "get_params"):
        return
    own = {key: value for key, value in step.get_params(deep=False).items() if key not in _UNSHOWN}
    inner = {key: own.pop(key) for key in list(own) if hasattr(own[key], "get_params")}
    inner |= dict(getattr(step, "steps", getattr(step, "transformer_list", ())))
    if hasattr(step, "estimator_"):
        inner["estimator"] = step.estimator_
    if hasattr(step, "encoders_"):
        inner |= zip(dict(step.encoders), step.encoders_, strict=True)
    elif hasattr(step, "vocabulary_"):
        own.pop("extractor", None)
        own |= step.vocabulary_.settings | {"n_words": step.vocabulary_.n_words}
        inner["extractor"] = step.vocabulary_.extractor
    for key in [key for key in own if hasattr(step, f"{key}_") and str(own[key]) == "auto"]:
        own[f"{key}_"] = np.round(getattr(step, f"{key}_"), 6).tolist()  # what was chosen
    if not hasattr(step, "steps"):
        yield name, type(step).__name__, {k: shortened(repr(v), 200) for k, v in own.items()}
    for key, value in inner.items():
        yield from _settings(key if hasattr(step, "steps") else f"{name} / {key}", value)
