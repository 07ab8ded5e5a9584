"""`bovw search`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bovw._errors import BovwError
from bovw.cli import options
from bovw.cli.index import other_than
from bovw.cli.output import Row, note, print_rows

_COLUMNS = ("query", "rank", "id", "score", "verified", "inliers")
_SHEET_QUERIES, _SHEET_MATCHES = 20, 10


class Scoring(StrEnum):
    asmk = "asmk"
    tfidf = "tfidf"


IndexFile = Annotated[Path, Argument(metavar="INDEX", help="A file that `bovw index` wrote.")]
Top = Annotated[int, Option("--top", "-k", min=1, metavar="K", help="Matches for each query.")]
RegionText = Annotated[
    str | None,
    Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="Search for this part of each query, in pixels."),
]
VerifiedOnly = Annotated[bool, Option("--verified-only", help="Leave out unverified matches.")]
ScoringName = Annotated[Scoring | None, Option(help="How to score.", show_default="asmk")]
Sheet = Annotated[Path | None, Option(metavar="FILE.png", help="Also draw a contact sheet.")]


def command(
    index_file: IndexFile,
    images: options.Images,
    top: Top = 5,
    region: RegionText = None,
    verified_only: VerifiedOnly = False,
    scoring: ScoringName = None,
    format: options.Rows = options.RowFormat.table,
    sheet: Sheet = None,
    force: options.Force = False,
    skip_unreadable: options.SkipUnreadable = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Find the indexed images that show the same object or place as each query."""
    from bovw import load
    from bovw.cli import work
    from bovw.storage.outputs import check_output, picture_format

    box = _parse_region(region)
    index = load(index_file, kind="index").set_params(verbose=False)
    if scoring:
        index.set_params(scoring=scoring.value)
    paths = replace(images, sources=other_than(index_file, images.sources)).find()
    if sheet:
        picture_format(sheet)
        indexed = (entry.path for entry in index.contents_.entries)
        check_output(
            sheet, "contact sheet", force=force, inputs=chain([index_file], paths, indexed)
        )
    with work.workers(jobs, scheduler):
        paths = [paths[position] for position in work.readable(paths, skip_unreadable, quiet)]
        results = (
            [match for match in matches if match.verified or not verified_only]
            for matches in index.iter_search(paths, top, region=box)
        )
        first = list(islice(results, _SHEET_QUERIES))
        rows = chain.from_iterable(map(_rows, paths, chain(first, results)))
        print_rows(map(_worded, rows) if format == "table" else rows, _COLUMNS, format)
    if sheet:
        _draw(sheet, paths, first, box, force)


def _parse_region(text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise BovwError(f"--region takes four numbers, as in 0,50,200,300, not {text!r}.") from None
    return left, top, right, bottom


def _rows(query: str, matches: Sequence[Any]) -> Iterator[Row]:
    """A query with no match gets a row too. A file's id is the path that works from any folder."""
    for rank, match in enumerate(matches, 1):
        yield {"query": query, "rank": rank} | asdict(match) | {"id": match.path or match.id}
    if not matches:
        blank = dict.fromkeys((*_COLUMNS, "similarity", "outline", "path"))
        yield blank | {"query": query, "verified": False}


def _worded(row: Row) -> Row:
    found = "no match" if row["id"] is None else str(row["id"])
    return {**row, "id": found, "verified": "yes" if row["verified"] else "no"}


def _draw(
    sheet: Path, paths: list[str], results: list[list[Any]], region: Any, force: bool
) -> None:
    from bovw.plots.matches import plot_matches
    from bovw.storage.outputs import save_figure

    shown = [matches[:_SHEET_MATCHES] for matches in results]
    figure = plot_matches(paths[: len(shown)], shown, region=region)
    save_figure(figure, sheet, "contact sheet", force=force)
    if len(shown) < len(paths) or shown != results:
        note(f"The sheet stops at {_SHEET_QUERIES} queries and {_SHEET_MATCHES} matches for each.")
