"""`bovw tune`."""

import shlex
import warnings
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bovw.cli import options
from bovw.cli.faults import restarting
from bovw.cli.output import counted, note, print_json, print_table, say, warn

if TYPE_CHECKING:
    from bovw.cli.grids import Choice
    from bovw.evaluation.splits import Split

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
    from bovw import evaluate, save
    from bovw.cli import grids, work
    from bovw.cli.settings import check_parameters
    from bovw.evaluation.splits import group_copies, split_images
    from bovw.tuning.fold import take

    choices = grids.choices(presets or [], grid or [], seed)
    with work.workers(jobs, scheduler):
        dataset = work.training_set(
            data, output, force=force, skip_unreadable=skip_unreadable, quiet=quiet
        )
        paths, labels, record = dataset.paths, dataset.labels, dataset.record()
        for choice in choices if grid else ():
            check_parameters(choice.model, labels)
        groups = group_copies(paths, work.bar("Looking for copies", quiet))
        split = split_images(labels, groups, folds, test_size, seed)
        _describe(split, labels, len(paths) - len(set(groups)))
        search = _search(choices, split, strict=bool(grid), quiet=quiet)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "One or more")  # the failed fits are named anyway
            search.fit(take(paths, split.search), take(labels, split.search))
        test = evaluate(search.best_estimator_, take(paths, split.test), take(labels, split.test))
        winner = choices[search.best_index_]
        with work.progress(winner.model, quiet):
            winner.model.fit(paths, labels)
        save(winner.model, output, {"preset": winner.preset, "training": record}, force=force)
    report = {
        "images": len(paths),
        "folds": search.n_splits_,
        "candidates": _ranked(choices, search.cv_results_),
        "train_options": winner.arguments() + ["--seed", str(seed)] * bool(seed),
        "test": {"images": len(split.test)} | {name: getattr(test, name) for name in _TEST_SCORES},
    }
    if format == "json":
        print_json(report)
    else:
        _print_report(report, top)
        say(f"Trained the winner on all {counted(len(paths), 'image')}. Saved to {output}")


def _describe(split: "Split", labels: list[str], copies: int) -> None:
    if copies:
        note(f"Found {counted(copies, 'copy', 'copies')}. Each stays with its original in a split.")
    if untested := sorted(set(labels) - {labels[position] for position in split.test}):
        names = ", ".join([*map(repr, untested[:5]), "…"][: min(len(untested), 6)])
        warn(f"too few different pictures to test {names}. The model still learns these classes.")


def _search(choices: list["Choice"], split: "Split", strict: bool, quiet: bool) -> Any:
    """A failure in the user's own grid is an error; in the built-in one, the candidate's loss."""
    from bovw import PipelineSearchCV

    return PipelineSearchCV(
        choices[0].model,
        [{name: [step] for name, step in choice.model.steps} for choice in choices],
        split.cv,
        _balanced_accuracy,
        error_score="raise" if strict else float("nan"),
        verbose=not quiet,
    )


def _balanced_accuracy(model: Any, images: list[str], labels: list[str]) -> float:
    """As scikit-learn's, which warns whenever a small class is absent from a fold."""
    import numpy as np

    classes = np.unique(labels, return_inverse=True)[1]
    right = np.bincount(classes, model.predict(images) == np.array(labels))
    return float(np.mean(right / np.bincount(classes)))


def _ranked(choices: list["Choice"], results: dict[str, Any]) -> list[dict[str, Any]]:
    """The candidates that could be scored, best first."""
    rows = [
        {
            "rank": int(results["rank_test_score"][row]),
            "mean": results["mean_test_score"][row],
            "std": results["std_test_score"][row],
            "seconds": results["mean_fit_time"][row] + results["mean_score_time"][row],
            "preset": choice.preset,
            "classifier": choice.classifier,
            "settings": choice.settings,
        }
        for row, choice in enumerate(choices)
    ]
    return sorted((row for row in rows if row["mean"] >= 0), key=lambda row: row["rank"])


def _print_report(report: dict[str, Any], top: int) -> None:
    rows, test = report["candidates"], report["test"]
    searched = counted(report["images"] - test["images"], "image")
    say(f"Balanced accuracy over {report['folds']} folds of {searched}:")
    header = ["rank", "mean", "spread", "time", "preset", "classifier", "settings"]
    print_table(map(_cells, rows[:top]), header)
    if rows[top:]:
        say(f"and {len(rows) - top} more (--top {len(rows)} shows them)")
    low, high = test["balanced_accuracy_interval"]
    say()
    say(f"Winner: {shlex.join(report['train_options'])}")
    say(
        f"Test, on {counted(test['images'], 'image')} set aside: balanced accuracy "
        f"{test['balanced_accuracy']:.1%} (95% interval {low:.1%} to {high:.1%})"
    )


def _cells(row: dict[str, Any]) -> list[Any]:
    figures = f"{row['mean']:.1%}", f"{row['std']:.1%}", f"{row['seconds']:.1f} s"
    return [row["rank"], *figures, row["preset"], row["classifier"], " ".join(row["settings"])]
