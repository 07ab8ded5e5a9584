"""The progress bar."""

import sys
import threading
from collections.abc import Iterable, Iterator
from datetime import timedelta
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

_SECONDS_A_LINE = 10

_showing = threading.Lock()


def track(items: Iterable[T], total: int, caption: str | None) -> Iterator[T]:
    """Yield `items`, showing the time left on standard error if there is a `caption`.

    A terminal gets a bar; a log or a notebook gets plain lines. Work that starts while other work
    is being shown stays silent, since two bars would draw over each other.
    """
    if caption is None or sys.stderr is None or not _showing.acquire(blocking=False):
        yield from items
        return
    try:
        yield from (_as_bar if sys.stderr.isatty() else _as_lines)(items, total, caption)
    finally:
        _showing.release()


def _as_bar(items: Iterable[T], total: int, caption: str) -> Iterator[T]:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description:<22}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
        refresh_per_second=4,
    )
    with bar:
        yield from bar.track(items, total=total, description=caption)


def _as_lines(items: Iterable[T], total: int, caption: str) -> Iterator[T]:
    began = shown = monotonic()
    for done, item in enumerate(items, start=1):
        now = monotonic()
        if done == total:
            print(f"{caption}: {done}/{total} in {_clock(now - began)}", file=sys.stderr)
        elif now - shown >= _SECONDS_A_LINE:
            shown, left = now, (now - began) * (total - done) / done
            print(f"{caption}: {done}/{total}, {_clock(left)} left", file=sys.stderr)
        yield item


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
