"""`bovw audit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bovw.cli import options
from bovw.cli.output import counted, print_json, print_table, say
from bovw.cli.settings import parse_channels

if TYPE_CHECKING:
    from bovw.evaluation import Audit

ReportFile = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also show the pictures, as one web page.")
]

_SHOWN = 10
_MEMBERS_SHOWN = 6


def command(
    data: options.Data,
    report: ReportFile = None,
    format: options.Report = options.ReportFormat.table,
    channels: options.Channels = None,
    force: options.Force = False,
    jobs: options.Jobs = None,
    quiet: options.Quiet = False,
) -> None:
    """Find copies, doubtful labels, strange images and bad files. Labels are optional."""
    from bovw import audit
    from bovw.cli import work
    from bovw.storage.outputs import check_output

    picked = parse_channels(channels)
    dataset = data.read(min_classes=0)
    if report:
        check_output(report, "audit report", force=force, inputs=[data.path, *dataset.paths])
    with work.workers(jobs):
        labels = dataset.labels or None
        result = audit(
            dataset.paths, labels, groups=dataset.groups, channels=picked, verbose=not quiet
        )
        if report:
            from bovw.plots import write_audit_report

            title = f"Audit of {dataset.source.resolve().name}"
            write_audit_report(report, result, title=title, force=force)
    if format == "json":
        print_json(result.to_dict())
    else:
        _print_audit(result)


def _print_audit(result: "Audit") -> None:
    say(f"Audited {counted(len(result.images), 'image')}{'' if result.labels else ', unlabelled'}.")
    _print_groups("Groups of copies and repeat shots", result.copies)
    if result.labels:
        labelled = [list(map("{} ({})".format, *conflict)) for conflict in result.conflicts]
        _print_groups("Pictures with conflicting labels", labelled)
        suspects = [(*one[:3], f"{one.probability:.0%}") for one in result.suspect_labels]
        _print_rows(
            "Possibly wrong labels", suspects, ["path", "label", "suggested", "probability"]
        )
    _print_rows("Images unlike the others", result.outliers, ["path", "novelty"])
    faults = [fault[:2] for fault in result.unreadable]
    _print_rows("Unreadable or blank files", faults, ["path", "reason"])


def _print_groups(heading: str, groups: Sequence[Sequence[Any]]) -> None:
    _print_heading(heading, len(groups))
    for number, group in enumerate(groups[:_SHOWN], 1):
        hidden = len(group) - _MEMBERS_SHOWN
        for place, line in enumerate(group[:_MEMBERS_SHOWN]):
            say(f"{'' if place else number:>3}  {line}")
        if hidden > 0:
            say(f"     and {hidden:,} more")


def _print_rows(heading: str, rows: Sequence[Sequence[Any]], header: list[str]) -> None:
    _print_heading(heading, len(rows))
    if rows:
        print_table(rows[:_SHOWN], header)


def _print_heading(heading: str, count: int) -> None:
    rest = f" (the first {_SHOWN} follow; --format json lists all)" if count > _SHOWN else ""
    say()
    say(f"{heading}: {f'{count:,}' if count else 'none'}{rest}")
