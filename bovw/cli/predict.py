"""`bovw predict`."""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Exit, Option

from bovw._errors import BovwError
from bovw.cli import options
from bovw.cli.output import counted, note, print_rows, warn

Top = Annotated[int, Option(min=1, metavar="K", help="Show the K most probable labels.")]
Strict = Annotated[bool, Option("--strict", help="Exit with status 3 unless every answer is ok.")]
# predict always goes on. It takes the flag so that one set of options serves every command.
SkipUnreadable = Annotated[bool, Option("--skip-unreadable", hidden=True)]

_NO_FEATURES = "no features were found, so the label is only a guess"
_WORTH_A_BAR = 200
_COLUMNS = {
    "table": ["label", "probability", "status", "novelty", "note"],
    "csv": ["label", "probability", "error", "status", "novelty"],
}


def command(
    model_file: options.Model,
    images: options.Images,
    top: Top = 1,
    format: options.Rows = options.RowFormat.table,
    strict: Strict = False,
    skip_unreadable: SkipUnreadable = True,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Label images. Each answer has a status: ok, unsure, unfamiliar or blank.

    An unreadable image gets a row with its error, and the exit status is 1.
    """
    from bovw.cli import work
    from bovw.evaluation import predict_each

    model, paths = work.load_model(model_file), images.find()
    if top > 1 and not hasattr(model, "predict_proba"):
        raise BovwError(f"{model_file}: this model gives no probabilities. Leave out --top.")
    work.note_missing_novelty(model, model_file)
    statuses: Counter[str | None] = Counter()
    errors: list[str] = []

    def records() -> Iterator[dict[str, Any]]:
        # On a terminal, the rows themselves show the progress.
        bar = work.bar("Predicting", quiet or sys.stdout.isatty() or len(paths) < _WORTH_A_BAR)
        answers = predict_each(model, paths, skip_unreadable=True, caption=bar)
        for path, answer in zip(paths, answers, strict=True):
            statuses[answer.status] += 1
            if answer.error:
                errors.append(answer.error)
            if answer.status == "blank":
                warn(f"{path}: {_NO_FEATURES}.")
            yield _record(path, answer, model.classes_, top)

    with work.workers(jobs, scheduler):
        if format == "json":
            print_rows(records(), [], format)
        else:
            columns = ["path", *(["rank"] if top > 1 else []), *_COLUMNS[format]]
            print_rows((row for record in records() for row in _rows(record)), columns, format)
    _conclude(statuses, errors, strict)


def _conclude(statuses: Counter[str | None], errors: list[str], strict: bool) -> None:
    total = counted(statuses.total(), "image")
    doubts = [f"{count:,} {name}" for name, count in statuses.items() if name not in ("ok", None)]
    if doubts:
        warn(f"do not rely on every label. Of {total}: {', '.join(doubts)}.")
    if errors:
        note(f"Error: {len(errors):,} of {total} could not be read. The first: {errors[0]}")
        raise Exit(1)
    if strict and doubts:
        raise Exit(3)


def _record(path: str, answer: Any, classes: Any, top: int) -> dict[str, Any]:
    keys = "label", "probability", "status", "novelty"
    record = {"path": path} | {key: getattr(answer, key) for key in keys}
    if answer.error:
        return record | {"error": answer.error.removeprefix(f"{path}: ")}
    if answer.status == "blank":
        record["warning"] = _NO_FEATURES
    if top > 1:
        # The answer comes first even where a target recall prefers it to a likelier class.
        order = (-answer.probabilities - (classes == answer.label)).argsort(kind="stable")[:top]
        ranked = zip(classes[order].tolist(), answer.probabilities[order].tolist(), strict=True)
        record["top"] = [{"label": label, "probability": share} for label, share in ranked]
    return record


def _rows(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A row for each of the top labels."""
    remark = record.get("error") or record.get("warning")
    for rank, choice in enumerate(record.get("top", [{}]), start=1):
        yield record | choice | {"rank": rank if choice else None, "note": remark}
