"""`bovw evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bovw._errors import BovwError
from bovw.cli import options
from bovw.cli.faults import restarting
from bovw.cli.output import print_json, print_table, say, warn
from bovw.cli.scores import print_evaluation

if TYPE_CHECKING:
    from bovw.evaluation import Evaluation

Robustness = Annotated[
    bool, Option("--robustness", help="Also score under rotation, occlusion and other changes.")
]
ReportFile = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also write a report, as one web page.")
]
RobustnessPlot = Annotated[
    Path | None, Option(metavar="FILE.png", help="As --robustness, and draw the result too.")
]


@restarting
def command(
    model_file: options.Model,
    data: options.Data,
    format: options.Report = options.ReportFormat.table,
    report: ReportFile = None,
    robustness: Robustness = False,
    robustness_plot: RobustnessPlot = None,
    force: options.Force = False,
    skip_unreadable: options.SkipUnreadable = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Score a model on labelled images."""
    from bovw import evaluate, measure_robustness
    from bovw.cli import work
    from bovw.storage.outputs import save_figure

    model = work.load_model(model_file)
    dataset = data.read(min_classes=1)
    paths, labels = dataset.paths, dataset.labels
    _check_outputs(report, robustness_plot, force, [model_file, data.path, *paths])
    with work.workers(jobs, scheduler):
        result = evaluate(
            model,
            paths,
            labels,
            groups=dataset.groups,
            training_hashes=work.training_hashes(model_file),
            skip_unreadable=skip_unreadable,
            verbose=not quiet,
        )
        work.report_skipped(result.skipped, len(paths))
        for caveat in result.caveats:
            warn(caveat)
        work.note_missing_novelty(model, model_file)
        stress = None
        if robustness or robustness_plot:
            stress = measure_robustness(model, *_of_known_classes(result), verbose=not quiet)
    # Files come first, so that they are written even if the reader closes the pipe.
    if report:
        from bovw.plots import write_report

        title = f"{model_file.name} on {dataset.source.resolve().name}"
        write_report(report, result, model, robustness=stress, title=title, force=force)
    if robustness_plot and stress:
        from bovw.plots import plot_robustness

        save_figure(plot_robustness(stress), robustness_plot, "robustness plot", force=force)
    if format == "json":
        print_json(result.to_dict() | ({"robustness": stress.to_dict()} if stress else {}))
        return
    print_evaluation(result)
    if stress:
        say()
        say(stress.caption())
        print_table(stress.rows())


def _check_outputs(report: Path | None, plot: Path | None, force: bool, inputs: list[Any]) -> None:
    from bovw.storage.outputs import check_output, picture_format

    if report:
        check_output(report, "report", force=force, inputs=inputs)
    if plot:
        picture_format(plot)
        check_output(plot, "robustness plot", force=force, inputs=inputs)
    if report and plot and report.expanduser().resolve() == plot.expanduser().resolve():
        raise BovwError(f"{report}: the report and the plot are the same file. Rename one.")


def _of_known_classes(result: "Evaluation") -> tuple[list[str], list[Any]]:
    """The images, with their labels, that the model could get right."""
    labels = result.labels
    known = [place for place, label in enumerate(labels) if label not in result.unseen_labels]
    if not known:
        raise BovwError(
            "The model knows none of these labels, so --robustness has nothing to test."
        )
    return [result.images[place] for place in known], [labels[place] for place in known]
