"""`bovw search`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from enum import StrEnum
from functools import partial
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bovw._errors import BovwError, UnreadableImageError
from bovw.cli import options
from bovw.cli.index import other_than
from bovw.cli.output import Row, note, print_rows

_COLUMNS = ("query", "rank", "id", "score", "verified", "inliers")
_SHEET_QUERIES, _SHEET_MATCHES = 20, 10

Result = tuple[str, list[Any]]  # a query and its matches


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
ExcludeSelf = Annotated[
    bool, Option("--exclude-self", help="Leave an indexed query out of its own results.")
]
ScoringName = Annotated[Scoring | None, Option(help="How to score.", show_default="asmk")]
Sheet = Annotated[Path | None, Option(metavar="FILE.png", help="Also draw a contact sheet.")]


def command(
    index_file: IndexFile,
    images: options.Images,
    top: Top = 5,
    region: RegionText = None,
    verified_only: VerifiedOnly = False,
    exclude_self: ExcludeSelf = False,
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
        search = partial(index.iter_search, k=top, region=box, exclude_self=exclude_self)
        results = (
            (path, [match for match in matches if match.verified or not verified_only])
            for path, matches in _results(search, paths, skip_unreadable, quiet)
        )
        first = list(islice(results, _SHEET_QUERIES))
        rows = chain.from_iterable(starmap(_rows, chain(first, results)))
        print_rows(map(_worded, rows) if format == "table" else rows, _COLUMNS, format)
    if sheet:
        _draw(sheet, first, len(paths), box, force)


def _results(
    search: Callable[[list[str]], Iterator[Any]], paths: list[str], skip: bool, quiet: bool
) -> Iterator[Result]:
    """With `skip`, a file that is lost during the work is left out too."""
    from bovw.cli.work import readable, report_skipped
    from bovw.images import find_unreadable

    paths = [paths[position] for position in readable(paths, skip, quiet)]
    while paths:
        done = 0
        try:
            for result in zip(paths, search(paths), strict=True):
                done += 1
                yield result
            return
        except UnreadableImageError:
            if not skip or not (faults := find_unreadable(paths[done:])):
                raise
            report_skipped(list(map(str, faults.values())), len(paths) - done)
            paths = [path for position, path in enumerate(paths[done:]) if position not in faults]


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
    return {
        **row,
        "id": found,
        "score": _score_text(row["score"]),
        "verified": "yes" if row["verified"] else "no",
    }


def _score_text(score: float | None) -> str | None:
    """Unverified scores are often under 0.001, so three decimals would not tell them apart."""
    return None if score is None else f"{score:11.6f}"


def _draw(sheet: Path, first: list[Result], total: int, region: Any, force: bool) -> None:
    from bovw.plots.matches import plot_matches
    from bovw.storage.outputs import save_figure

    paths, results = map(list, zip(*first, strict=True))
    shown = [matches[:_SHEET_MATCHES] for matches in results]
    figure = plot_matches(paths, shown, region=region)
    save_figure(figure, sheet, "contact sheet", force=force)
    if len(shown) == _SHEET_QUERIES < total or shown != results:
        note(f"The sheet stops at {_SHEET_QUERIES} queries and {_SHEET_MATCHES} matches for each.")
