"""The HTML report: one page that needs no other file."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from rich.cells import cell_len
from sklearn.pipeline import Pipeline

from bovw._runtime.threads import map_images
from bovw._structure import as_seen, choices, members, walk
from bovw._text import printable
from bovw.evaluation import Evaluation
from bovw.evaluation.robustness import Robustness
from bovw.plots.page import data_url, render_page, thumbnail
from bovw.plots.robustness import plot_robustness
from bovw.plots.scores import plot_calibration
from bovw.plots.text import image_name, shortened
from bovw.plots.tradeoffs import plot_errors, plot_misses
from bovw.storage.outputs import save_page

_MISTAKES = 24
_NAME_WIDTH = 24
_FILE_WIDTH = 22
_UNSHOWN = {"verbose", "n_jobs", "copy", "memory", "steps", "encoders", "transformer_list"}
_UNSHOWN |= {"estimator", "extractor"}  # which get lines of their own


def write_report(
    path: str | Path,
    evaluation: Evaluation,
    model: Any = None,
    *,
    robustness: Robustness | None = None,
    title: str = "Evaluation",
    force: bool = False,
) -> None:
    """Write an `Evaluation` as one HTML page, which needs no other file.

    The page holds thumbnails and names of the images that were most confidently mistaken.

    Parameters
    ----------
    path : str or Path
    evaluation : Evaluation
        From `evaluate` or `evaluate_held_out`.
    model : a fitted model, or None
        Its settings are listed, and images are shown in its channels and intensity range.
    robustness : Robustness or None
        From `measure_robustness`.
    title : str
    force : bool
        Replace an existing file even if it is not such a report.

    Examples
    --------
    >>> from bovw import KNN, evaluate_held_out
    >>> from tempfile import TemporaryDirectory
    >>> model = KNN(1, calibrate=True).fit([[9, 1], [8, 2], [1, 9], [2, 8]], list("aabb"))
    >>> with TemporaryDirectory() as folder:
    ...     write_report(Path(folder, "report.html"), evaluate_held_out(model), model)
    """
    page = render_page(
        "report",
        title=title,
        result=evaluation,
        matrix=_matrix(evaluation),
        plots=_plots(evaluation),
        mistakes=_mistakes(evaluation, model),
        robustness=robustness,
        robustness_plot=robustness and _embedded(plot_robustness(robustness)),
        settings=[] if model is None else list(_settings(model)),
    )
    save_page(page, path, "report", force=force)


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


def _plots(evaluation: Evaluation) -> dict[str, str]:
    plots: dict[str, Any] = {}
    if evaluation.probabilities is not None:
        plots |= {"calibration": plot_calibration, "errors": plot_errors}
    if evaluation.auroc is not None:
        plots["misses"] = plot_misses
    axes = {name: Figure((4.4, 4.2), layout="constrained").subplots() for name in plots}
    return {name: _embedded(plot(evaluation, ax=axes[name]).figure) for name, plot in plots.items()}


def _mistakes(evaluation: Evaluation, model: Any) -> list[dict[str, Any]]:
    """The most confident one of each group, the most confident first."""
    wrong, sure = np.flatnonzero(~evaluation.correct), evaluation.confidences
    if sure is not None:
        wrong = wrong[np.argsort(-sure[wrong], kind="stable")]
    _, first, repeats = np.unique(evaluation.groups[wrong], return_index=True, return_counts=True)
    others = dict(zip(wrong[first].tolist(), (repeats - 1).tolist(), strict=True))
    shown = wrong[np.sort(first)][:_MISTAKES].tolist()
    thumbnails = map_images(
        thumbnail, [as_seen(model, evaluation.images[place]) for place in shown]
    )
    return [
        {
            "thumbnail": picture,
            "name": (name := image_name(evaluation.images[place], f"image {place}")),
            "short_name": shortened(name, _FILE_WIDTH),
            "others": others[place],
            "label": evaluation.classes[evaluation.truth[place]],
            "answer": evaluation.classes[evaluation.answers[place]],
            "confidence": None if sure is None else sure[place],
        }
        for place, picture in zip(shown, thumbnails, strict=True)
    ]


def _embedded(figure: Figure) -> str:
    figure.savefig(file := io.BytesIO(), format="png", dpi=160, metadata={"Software": None})
    return data_url("image/png", file)


def _settings(model: Any) -> Iterator[tuple[str, str, dict[str, str]]]:
    """The name, class and parameters of each estimator and extractor in the model."""
    for path, step in walk(model):
        name = " / ".join(path) or "model"
        if not isinstance(step, Pipeline):
            yield name, type(step).__name__, _parameters(step)
        if hasattr(step, "vocabulary_") and not members(step):
            extractor = step.vocabulary_.extractor
            yield f"{name} / extractor", type(extractor).__name__, _parameters(extractor)


def _parameters(step: Any) -> dict[str, str]:
    own = {key: value for key, value in step.get_params(deep=False).items() if key not in _UNSHOWN}
    if hasattr(step, "vocabulary_") and not members(step):
        own |= step.vocabulary_.settings | {"n_words": step.vocabulary_.n_words}
    own |= {f"{key}_": value for key, value in choices(step).items()}
    return {key: shortened(repr(value), 200) for key, value in own.items()}
