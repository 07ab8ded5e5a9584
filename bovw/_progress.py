"""The progress bar."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def track(items: Iterable[T], total: int, label: str | None) -> Iterator[T]:
    """Yield `items`, under a bar with the time left on standard error if there is a `label`."""
    if label is None:
        yield from items
        return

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
        yield from bar.track(items, total=total, description=label)
