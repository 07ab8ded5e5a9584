"""The steps that commands share. This module loads the library: import it inside a command."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import joblib

from bovw._errors import BovwError, SavedFileError
from bovw._structure import set_everywhere
from bovw.cli.cluster import connect
from bovw.cli.options import Data
from bovw.cli.output import counted, note, warn
from bovw.datasets import Dataset
from bovw.evaluation.predictions import knows_novelty
from bovw.images import check_files, find_unreadable
from bovw.storage import load, read_metadata
from bovw.storage.outputs import check_output


@contextmanager
def workers(jobs: int | None, scheduler: str | None = None) -> Iterator[None]:
    """Run the block on `--jobs` threads and `--scheduler`, without storing either in any model."""
    settings: dict[str, Any] = {"n_jobs": jobs} if jobs else {}
    with ExitStack() as stack:
        if scheduler is not None:
            settings |= {"backend": "dask", "client": stack.enter_context(connect(scheduler))}
        stack.enter_context(joblib.parallel_config(**settings))
        yield


def bar(caption: str, quiet: bool) -> str | None:
    """The `caption` argument of a library function that can show a progress bar."""
    return None if quiet else caption


@contextmanager
def progress(estimator: Any, quiet: bool) -> Iterator[None]:
    """Turn on the progress bars of our own steps, and turn them off again before any saving."""
    set_everywhere(estimator, "verbose", not quiet)
    try:
        yield
    finally:
        set_everywhere(estimator, "verbose", False)


@contextmanager
def in_place(model: Any) -> Iterator[None]:
    """Let `TfIdf` overwrite the encoder's rows, which nobody else holds. It halves the memory."""
    set_everywhere(model, "copy", False)
    try:
        yield
    finally:
        set_everywhere(model, "copy", True)


def load_model(path: Path) -> Any:
    """A saved model that goes from images to labels."""
    model = load(path, kind="model")
    if not hasattr(model, "predict"):
        raise SavedFileError(
            f"{path}: this {type(model).__name__} has no classifier. Save the whole pipeline."
        )
    if hasattr(model, "n_features_in_"):
        raise SavedFileError(
            f"{path}: this model takes rows of numbers, not images. Save the whole pipeline, "
            "encoder included."
        )
    set_everywhere(model, "verbose", False)
    set_everywhere(model, "n_jobs", None)  # --jobs decides, not the machine that trained it
    return model


def note_missing_novelty(model: Any, path: Path) -> None:
    if not knows_novelty(model):
        note(
            f"Note: {path} has no novelty score, so no image is marked unfamiliar. Train it again "
            "with this version of bovw to get one."
        )


def readable(paths: Sequence[str], skip_unreadable: bool, quiet: bool = False) -> list[int]:
    """The positions of the images to use. A missing file is an error now, unless it is skipped."""
    if not skip_unreadable:
        check_files(paths)
        return list(range(len(paths)))
    faults = find_unreadable(paths, bar("Checking images", quiet))
    report_skipped(list(map(str, faults.values())), len(paths))
    if len(faults) == len(paths):
        raise BovwError("None of the images can be read.")
    return [position for position in range(len(paths)) if position not in faults]


def report_skipped(errors: Sequence[str], total: int) -> None:
    for error in errors:
        note(f"Skipped {error}")
    if errors:
        warn(f"skipped {len(errors):,} of {counted(total, 'image')}.")


def training_set(
    data: Data,
    output: Path,
    *,
    force: bool,
    skip_unreadable: bool,
    quiet: bool,
    other_inputs: Iterable[Path | None] = (),
) -> Dataset:
    """The images to train on, once it is sure that the model may be written to `output`."""
    listed = data.read()
    check_output(output, "model", force=force, inputs=[data.path, *other_inputs, *listed.paths])
    kept = listed.take(readable(listed.paths, skip_unreadable, quiet))
    if len(set(kept.labels)) < 2:
        raise BovwError(f"{data.path}: only one class has readable images. Two are needed.")
    for label in sorted(set(listed.labels) - set(kept.labels)):
        warn(f"no image of the class {label!r} can be read, so the model will not know it.")
    return kept


def training_hashes(model: Path) -> list[str] | None:
    """The hashes that `Dataset.record` gave, or None for a model saved without them."""
    training = read_metadata(model).get("training")
    return training.get("hashes") if isinstance(training, dict) else None
