"""`bovw tune`."""

import shlex
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bovw.cli import options
from bovw.cli.faults import restarting
from bovw.cli.output import counted, note, print_json, print_table, say

if TYPE_CHECKING:
    from bovw.tuning.choices import Choice
    from bovw.tuning.selection import Score

Presets = Annotated[
    list[str] | None,
    Option("--preset", metavar="NAME", help="Search only this preset. Repeatable."),
]
Grid = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=V1,V2",
        help="Try these values, such as n_words=200,800 or classifier=knn,nb. Repeatable.",
        show_default="a grid over the presets",
    ),
]
Folds = Annotated[int, Option(min=2, metavar="N", help="Cross-validation folds.")]
TestSize = Annotated[float, Option(metavar="SHARE", help="The share set aside for the test.")]
Top = Annotated[int, Option(min=1, metavar="N", help="Rows of the table. JSON has them all.")]

_TEST_SCORES = ("accuracy", "balanced_accuracy", "balanced_accuracy_interval")


@restarting
def command(
    data: options.Data,
    output: options.Output,
    presets: Presets = None,
    grid: Grid = None,
    channels: options.Channels = None,
    folds: Folds = 3,
    test_size: TestSize = 0.2,
    top: Top = 15,
    format: options.Report = options.ReportFormat.table,
    seed: options.Seed = 0,
    force: options.Force = False,
    skip_unreadable: options.SkipUnreadable = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Choose a preset and its parameters by cross-validation, and train the winner."""
    from bovw import save
    from bovw.cli import grids, work
    from bovw.cli.settings import check_parameters, parse_channels
    from bovw.tuning import tune

    choices = grids.choices(presets or [], grid or [], seed)
    for choice in choices if channels else ():
        choice.model["encode"].set_params(channels=parse_channels(channels))
    with work.workers(jobs, scheduler):
        dataset = work.training_set(
            data, output, force=force, skip_unreadable=skip_unreadable, quiet=quiet
        )
        record = dataset.record()
        for choice in choices if grid else ():
            check_parameters(choice.model, dataset.labels)
        result = tune(
            dataset.paths,
            dataset.labels,
            [choice.model for choice in choices],
            groups=dataset.groups,
            n_folds=folds,
            test_size=test_size,
            skip_failures=not grid,  # in the user's own grid, a failure is a mistake to correct
            random_state=seed,
            verbose=not quiet,
        )
        winner = choices[result.scores[0].position]
        save(result.model, output, {"preset": winner.preset, "training": record}, force=force)
    test = {"images": len(result.test.images), "groups": result.test.n_groups}
    report = {
        "images": len(dataset.paths),
        "groups": len(set(result.groups)),
        "folds": result.n_folds,
        "candidates": [_candidate(score, choices[score.position]) for score in result.scores],
        "train_options": grids.train_options(winner, seed, channels),
        "test": test | {name: getattr(result.test, name) for name in _TEST_SCORES},
    }
    if format == "json":
        print_json(report)
    else:
        _print_report(report, top)
        say(f"Trained the winner on all {counted(len(dataset.paths), 'image')}. Saved to {output}")


def _candidate(score: "Score", choice: "Choice") -> dict[str, Any]:
    figures = {name: getattr(score, name) for name in ("rank", "mean", "std", "seconds")}
    return figures | {name: getattr(choice, name) for name in ("preset", "classifier", "settings")}


def _print_report(report: dict[str, Any], top: int) -> None:
    rows, test = report["candidates"], report["test"]
    if report["groups"] < report["images"]:
        groups = counted(report["groups"], "group")
        note(f"The images form {groups} of copies or repeat shots. No split parts a group.")
    searched = counted(report["images"] - test["images"], "image")
    say(f"Balanced accuracy over {report['folds']} folds of {searched}:")
    header = ["rank", "mean", "spread", "time", "preset", "classifier", "settings"]
    print_table(map(_cells, rows[:top]), header)
    if rows[top:]:
        say(f"and {len(rows) - top} more (--top {len(rows)} shows them)")
    low, high = test["balanced_accuracy_interval"]
    say()
    say(f"Winner: {shlex.join(report['train_options'])}")
    groups = f", in {counted(test['groups'], 'group')}" * (test["groups"] < test["images"])
    say(
        f"Test, on {counted(test['images'], 'image')} set aside{groups}: balanced accuracy "
        f"{test['balanced_accuracy']:.1%} (95% interval {low:.1%} to {high:.1%})"
    )


def _cells(row: dict[str, Any]) -> list[Any]:
    figures = f"{row['mean']:.1%}", f"{row['std']:.1%}", f"{row['seconds']:.1f} s"
    return [row["rank"], *figures, row["preset"], row["classifier"], " ".join(row["settings"])]
