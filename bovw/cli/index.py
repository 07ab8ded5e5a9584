"""`bovw index`."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bovw._errors import BovwError
from bovw.cli import options
from bovw.cli.output import counted, say, warn

Words = Annotated[
    int | None,
    Option(min=1, metavar="N", help="The most words for a new index.", show_default="65536"),
]
Prune = Annotated[
    bool, Option("--prune", help="Also drop images whose folder or disk cannot be found.")
]
Rebuild = Annotated[bool, Option("--rebuild", help="Start afresh, from these images alone.")]


def command(
    images: options.Images,
    output: options.Output,
    words: Words = None,
    prune: Prune = False,
    rebuild: Rebuild = False,
    force: options.Force = False,
    skip_unreadable: options.SkipUnreadable = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Make images searchable. Run it again to take in new, changed and deleted files."""
    from bovw import save
    from bovw.cli import work
    from bovw.images.formats import format_by_suffix
    from bovw.storage import locked
    from bovw.storage.outputs import check_output

    if format_by_suffix(str(output)) and not force:
        raise BovwError(f"{output}: this is the name of an image. Choose one such as photos.bovw.")
    sources = other_than(output, images.find() if images.split or images.images else images.sources)
    check_output(output, "index", force=force, inputs=sources)
    with locked(output), work.workers(jobs, scheduler):
        index = _open(output, words, rebuild)
        index.set_params(verbose=not quiet)
        changes = index.update(sources, prune=prune, skip_unreadable=skip_unreadable)
        moved = getattr(index, "folder_", None) != str(output.expanduser().resolve().parent)
        if changes.added or changes.changed or changes.removed or changes.touched or moved:
            save(index.set_params(verbose=False), output, force=force)
    _report(changes, len(index.ids_), output)


def other_than(index: Path, sources: list[str]) -> list[str]:
    """A shell's `photos/*` takes in an index that lies among the photos."""
    from bovw.storage.outputs import output_kind

    if output_kind(index) != "index":
        return sources
    real = os.path.realpath(index.expanduser())
    return [source for source in sources if os.path.realpath(source) != real]


def _open(path: Path, words: int | None, rebuild: bool) -> Any:
    from bovw import ImageIndex, load
    from bovw.storage.outputs import output_kind

    if output_kind(path) == "index" and not rebuild:
        index = load(path, kind="index")
        if words not in (None, index.n_words):
            raise BovwError(f"{path}: this index has its vocabulary. For another, --rebuild.")
        return index
    return ImageIndex(n_words=words) if words else ImageIndex()


def _report(changes: Any, total: int, output: Path) -> None:
    from bovw.cli.work import report_skipped

    read = len(changes.added) + len(changes.changed) + len(changes.skipped)
    report_skipped(list(changes.skipped.values()), read)
    if changes.unreachable:
        warn(
            f"kept {counted(len(changes.unreachable), 'image')} whose folder or disk cannot be "
            f"found, such as {changes.unreachable[0]}. To drop them, pass --prune."
        )
    say(
        f"{len(changes.added):,} new, {len(changes.changed):,} changed, "
        f"{len(changes.removed):,} removed. {output} holds {counted(total, 'image')}."
    )
