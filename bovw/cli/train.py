"""`bovw train`."""

import warnings
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bovw._errors import BovwError
from bovw.cli import options
from bovw.cli.faults import restarting
from bovw.cli.model_options import ModelOptions, Targets
from bovw.cli.output import counted, print_json, say, warn
from bovw.cli.scores import estimate_facts, print_estimate
from bovw.cli.settings import check_parameters

if TYPE_CHECKING:
    from bovw.datasets import Dataset
    from bovw.evaluation import Evaluation

ReportFile = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also write the held-out scores as a web page.")
]


@restarting
def command(
    data: options.Data,
    output: options.Output,
    model_options: ModelOptions,
    targets: Targets,
    report: ReportFile = None,
    format: options.Report = options.ReportFormat.table,
    force: options.Force = False,
    skip_unreadable: options.SkipUnreadable = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Train a model on labelled images, and estimate how it will do on new objects."""
    from bovw import save
    from bovw.cli import work

    began = perf_counter()
    preset, model = model_options.build()
    with work.workers(jobs, scheduler):
        dataset = work.training_set(
            data,
            output,
            force=force,
            skip_unreadable=skip_unreadable,
            quiet=quiet,
            other_inputs=[model_options.vocabulary],
        )
        if report:
            _check_report(
                report, output, force, [data.path, model_options.vocabulary, *dataset.paths]
            )
        if model_options.settings:
            check_parameters(model, dataset.labels)
        targets.apply(model, dataset.labels)
        metadata = {"preset": preset, "training": dataset.record()}
        with work.progress(model, quiet), work.in_place(model):
            remarks = _fit(model, dataset)
        save(model, output, metadata, force=force)
    seconds, result = perf_counter() - began, _estimate(model, dataset, remarks)
    for remark in dict.fromkeys(remarks):
        warn(remark)
    if report and result:
        from bovw.plots import write_report

        title = f"{output.name}, held out from {dataset.source.resolve().name}"
        write_report(report, result, model, title=title, force=force)
    elif report:
        warn(f"{report} was not written, since there are no scores to report.")
    if format == "json":
        facts = {"model": str(output), "preset": preset, "seconds": seconds}
        print_json(facts | estimate_facts(model, result) | {"caveats": [*dict.fromkeys(remarks)]})
        return
    images, classes = counted(len(dataset.paths), "image"), len(model.classes_)
    say(f"Trained {preset} on {images} of {classes} classes in {seconds:.1f} s. Saved to {output}")
    if result:
        print_estimate(model, result)


def _check_report(report: Path, output: Path, force: bool, inputs: list[Any]) -> None:
    from bovw.storage.outputs import check_output

    check_output(report, "report", force=force, inputs=inputs)
    if report.expanduser().resolve() == output.expanduser().resolve():
        raise BovwError(f"{report}: the report and the model are the same file. Rename one.")


def _fit(model: Any, dataset: "Dataset") -> list[str]:
    """Fit, and return the warnings, which the estimate may repeat."""
    from bovw.evaluation.repeats.fitting import fit_with_copies_grouped

    with warnings.catch_warnings(record=True) as caught:
        fit_with_copies_grouped(model, dataset.paths, dataset.labels, dataset.groups)
    return [str(warning.message) for warning in caught]


def _estimate(model: Any, dataset: "Dataset", remarks: list[str]) -> "Evaluation | None":
    """The held-out scores. Their caveats, or why there are none, are added to `remarks`."""
    from bovw.evaluation import conflict_warning, evaluate_held_out
    from bovw.evaluation.held_out import held_out_answers
    from bovw.evaluation.repeats.fitting import group_training_copies

    try:
        groups = held_out_answers(model).groups
        if dataset.groups is not None:  # or every image of every patient would be read again
            groups = group_training_copies(model, len(groups))
        if conflicts := conflict_warning(dataset.paths, dataset.labels, groups):
            remarks.append(conflicts)
        result = evaluate_held_out(model, dataset.paths)
    except BovwError as error:
        remarks.append(str(error))
        return None
    remarks += result.caveats
    return result
