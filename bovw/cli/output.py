"""Printing, so that labels and file names stay text. Nothing here reads markup."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from rich.cells import cell_len

from bovw._text import printable

Row = Mapping[str, Any]

_FORMULA = re.compile(r"\A(?=\s*(?![-+]\d+(\.\d+)?\Z)[-+=@])")
_MEASURED_ROWS = 256


def say(text: str = "") -> None:
    """One line of results, on standard output."""
    print(printable(text))


def note(text: str) -> None:
    """One line about the work, on standard error."""
    print(printable(text), file=sys.stderr)


def warn(text: str) -> None:
    note(f"Warning: {text}")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 image" or "1,500 images". The `plural` is the noun and an s by default."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def print_rows(rows: Iterable[Row], columns: Sequence[str], format: str = "table") -> None:
    """Stream `rows` as a "table", as "csv" or as "json". JSON gets all their keys, exactly."""
    if format == "json":
        _print_json_list(rows)
    elif format == "csv":
        _print_csv(rows, columns)
    else:
        print_table(([row.get(column) for column in columns] for row in rows), columns)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=_plain))


def print_table(rows: Iterable[Sequence[Any]], header: Sequence[str] | None = None) -> None:
    """Aligned columns, one line per row, never cut or wrapped. The first rows set the widths."""
    rows = iter(rows)
    first = [*([header] if header else []), *islice(rows, _MEASURED_ROWS)]
    columns = list(zip(*first, strict=True))
    widths = [max(cell_len(_cell(value)) for value in column) for column in columns]
    to_right = [any(map(_is_number, column)) for column in columns]
    for row in chain(first, rows):
        print("  ".join(map(_padded, map(_cell, row), widths, to_right)).rstrip())


def _is_number(value: Any) -> bool:
    if isinstance(value, str):
        return bool(re.fullmatch(r"-?[\d.]+(%| s)", value))
    return value is not None


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else printable(value)


def _padded(text: str, width: int, to_right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if to_right else text + padding


def _print_csv(rows: Iterable[Row], columns: Sequence[str]) -> None:
    for cells in chain([columns], ([row.get(column) for column in columns] for row in rows)):
        print(",".join(map(_csv_cell, cells)))


def _csv_cell(value: Any) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula.

    The `csv` module quotes only for its own delimiter, but many spreadsheets divide at semicolons.
    """
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = _FORMULA.sub("'", printable(value, keep="\n"))
    return '"' + text.replace('"', '""') + '"' if re.search('[,;"\n]', text) else text


def _print_json_list(rows: Iterable[Row]) -> None:
    before = "["
    for row in rows:
        print(f"{before}\n  {json.dumps(row, default=_plain)}", end="")
        before = ","
    print("[]" if before == "[" else "\n]")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
