"""`bovw predict`."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Exit, Option

from bovw._errors import BovwError
from bovw.cli import options
from bovw.cli.output import counted, note, print_rows, warn

Top = Annotated[int, Option(min=1, metavar="K", help="Show the K most probable labels.")]
# predict always goes on. It takes the flag so that one set of options serves every command.
SkipUnreadable = Annotated[bool, Option("--skip-unreadable", hidden=True)]

_NO_FEATURES = "no features were found, so the label is only a guess"
_WORTH_A_BAR = 200


def command(
    model_file: options.Model,
    images: options.Images,
    top: Top = 1,
    format: options.Rows = options.RowFormat.table,
    skip_unreadable: SkipUnreadable = True,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Label images. An unreadable one gets a row with its error, and the exit status is 1."""
    from bovw.cli import work
    from bovw.evaluation import predict_each

    model, paths = work.load_model(model_file), images.find()
    if top > 1 and not hasattr(model, "predict_proba"):
        raise BovwError(f"{model_file}: this model gives no probabilities. Leave out --top.")
    failed = 0

    def records() -> Iterator[dict[str, Any]]:
        nonlocal failed
        # On a terminal, the rows themselves show the progress.
        bar = work.bar("Predicting", quiet or sys.stdout.isatty() or len(paths) < _WORTH_A_BAR)
        answers = predict_each(model, paths, skip_unreadable=True, caption=bar)
        for path, answer in zip(paths, answers, strict=True):
            failed += answer.error is not None
            if answer.status == "blank":
                warn(f"{path}: {_NO_FEATURES}.")
            yield _record(path, answer, model.classes_, top)

    with work.workers(jobs, scheduler):
        if format == "json":
            print_rows(records(), [], format)
        else:
            last = "error" if format == "csv" else "note"
            columns = ["path", *(["rank"] if top > 1 else []), "label", "probability", last]
            print_rows((row for record in records() for row in _rows(record)), columns, format)
    if failed:
        note(f"Error: {failed:,} of {counted(len(paths), 'image')} could not be read.")
        raise Exit(1)


def _record(path: str, answer: Any, classes: Any, top: int) -> dict[str, Any]:
    record = {"path": path, "label": answer.label, "probability": answer.probability}
    if answer.error:
        return record | {"error": answer.error.removeprefix(f"{path}: ")}
    if answer.status == "blank":
        record["warning"] = _NO_FEATURES
    if top > 1:
        order = (-answer.probabilities).argsort(kind="stable")[:top]
        ranked = zip(classes[order].tolist(), answer.probabilities[order].tolist(), strict=True)
        record["top"] = [{"label": label, "probability": share} for label, share in ranked]
    return record


def _rows(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A row for each of the top labels."""
    remark = record.get("error") or record.get("warning")
    for rank, choice in enumerate(record.get("top", [{}]), start=1):
        yield record | choice | {"rank": rank if choice else None, "note": remark}
