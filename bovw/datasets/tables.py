"""Reading a label file into rows of text, whichever program wrote it."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from bovw._errors import BovwError
from bovw.datasets.column_names import ID, LABEL, PATH, named
from bovw.datasets.exports import read_records
from bovw.images.formats import format_by_content, format_by_suffix

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".manifest", ".xml")

_DELIMITERS = ",;\t| "
_SAMPLED_ROWS = 100
# With more code pages to choose from, a few Western labels are often taken for another language.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_NOT_TEXT = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or an archive. Save it as CSV, or unpack it",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]": (
        "an archive. Unpack it, and pass the folder or label file that it holds"
    ),
    rb"PAR1\x15": "a Parquet file. Save it as CSV",
}
_RECORDS = re.compile(r'\s*(\[\s*\{|\{\s*"|<\?xml|<annotations)')


class Table(NamedTuple):
    """The columns' names, and each row's cells by its number. Unnamed columns are "1", "2"…"""

    path: Path
    columns: list[str]
    rows: dict[int, list[str]]

    def column(self, place: int) -> list[str]:
        return [cells[place] for cells in self.rows.values()]

    def error(self, message: str, row: int | None = None) -> BovwError:
        return BovwError(f"{self.path}{f', row {row}' if row else ''}: {message}")


def read_table(path: Path, expected: Collection[str] = ()) -> Table:
    """Read delimited text, JSON or XML. The `expected` column names help to find the header."""
    text = _read_text(path)
    if _RECORDS.match(text):
        records = read_records(path, text)
        columns = list(dict.fromkeys(name for record in records for name in record))
        rows = ([record.get(name, "") for name in columns] for record in records)
        return Table(path, columns, dict(enumerate(rows, start=1)))
    delimiter, header = _find_header(text, expected) or (_commonest_delimiter(text), 0)
    return _below_header(path, _all_rows(path, text, delimiter), header, delimiter)


def _read_text(path: Path) -> str:
    import chardet

    data = _read_bytes(path)
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)[
        "encoding"
    ]
    try:
        text = data.decode(str(encoding))
    except (UnicodeDecodeError, LookupError):
        raise BovwError(f"{path}: this cannot be read as text. Save it as CSV UTF-8.") from None
    if not (text.isascii() or str(encoding).lower().startswith("utf")):
        words = sorted({word for word in re.findall(r"[^\s,;|/]+", text) if not word.isascii()})
        warnings.warn(
            f"{path} does not record its code page. As {encoding}, it has words such as "
            f"{words[:3]}. If those look wrong, save it as CSV UTF-8.",
            stacklevel=2,
        )
    return text


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            head = file.read(512)  # an archive may be too large to read whole
            if format_by_content(head):
                raise BovwError(f"{path}: this is one image. Pass a folder or a label file.")
            for signature, what in _NOT_TEXT.items():
                if re.match(signature, head, re.DOTALL):
                    raise BovwError(f"{path}: this is {what}.")
            return head + file.read()
    except OSError as error:
        raise BovwError(f"{path}: cannot read it ({error.strerror}). Check the file.") from None


def _rows(text: str, delimiter: str, strict: bool = True) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict):
        cells = [cell.strip() for cell in cells]
        yield _with_whole_path(cells) if delimiter == " " else cells


def _with_whole_path(words: list[str]) -> list[str]:
    """Where spaces part the columns, a path's own spaces are those before its suffix."""
    words = list(filter(None, words))
    end = next((n for n, word in enumerate(words[:-1], start=1) if format_by_suffix(word)), 0)
    return [" ".join(words[:end]), *words[end:]] if end else words


def _first_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    with suppress(csv.Error):
        yield from islice(_rows(text, delimiter, strict=False), _SAMPLED_ROWS)


def _all_rows(path: Path, text: str, delimiter: str) -> dict[int, list[str]]:
    rows, number = {}, 0
    try:
        for number, cells in enumerate(_rows(text, delimiter), start=1):
            if any(cells):
                rows[number] = cells
    except csv.Error as error:
        raise BovwError(f"{path}, row {number + 1}: {error}. Check its quotation marks.") from None
    return rows


def _find_header(text: str, expected: Collection[str]) -> tuple[str, int] | None:
    """The delimiter and the number of the row that names the most of the columns that we need."""
    # A title such as "Images by class" would pass for a header if spaces always parted columns.
    spaced = _commonest_delimiter(text) == " "
    ranked = []
    for delimiter in _DELIMITERS if spaced else _DELIMITERS.strip(" "):
        above_data = takewhile(lambda cells: not _names_image(cells), _first_rows(text, delimiter))
        for row, cells in enumerate(above_data, start=1):
            has_labels = bool(named(cells, LABEL) or set(cells) & set(expected))
            score = 2 * bool(named(cells, PATH + ID)) + has_labels
            # A lone "class" or "target" may be a label, if it is further down or follows an id.
            if score > 1 or (score and row == 1 and not _has_digit(cells[0])):
                width = len(list(filter(None, cells)))
                ranked.append(((score, delimiter != " ", width, -row), delimiter, row))
    return max(ranked)[1:] if ranked else None


def _commonest_delimiter(text: str) -> str:
    """The one that divides the most rows, if any divides half of them."""
    counts = Counter[str]()
    for delimiter in _DELIMITERS:
        rows = list(filter(any, _first_rows(text, delimiter)))
        divided = [cells for cells in rows if cells[1:]]
        if 2 * len(divided) >= len(rows):
            counts[delimiter] = len(divided) + sum(map(_names_image, divided))
    return max(counts, key=counts.__getitem__, default=",")


def _below_header(path: Path, rows: dict[int, list[str]], header: int, delimiter: str) -> Table:
    names = rows.get(header, [])
    if not header:
        rows = {n: cells for n, cells in rows.items() if not _is_comment(cells)}
        header = _last_row_above_data(rows)
        # It is a header in words that we do not know, unless it has a single cell, as titles do.
        names = rows[header] if header and sum(map(bool, rows[header])) > 1 else []
    # The header comes again where files were joined.
    rows = {n: cells for n, cells in rows.items() if n > header and cells != names}
    if not rows:
        raise BovwError(f"{path}: there are no images in this file. Add a row for each.")
    if delimiter == " " and not names and len(set(map(len, rows.values()))) > 1:
        rows = {n: [first, " ".join(rest)] for n, (first, *rest) in rows.items()}
    width = len(names) or len(next(iter(rows.values())))
    table = Table(path, names or [str(place + 1) for place in range(width)], {})
    for number, cells in rows.items():
        if any(cells[width:]):
            advice = f"Put quotation marks around a value that holds {delimiter!r}."
            raise table.error(f"there are more cells than in the first row. {advice}", number)
        table.rows[number] = (cells + [""] * width)[:width]
    return table


def _last_row_above_data(rows: dict[int, list[str]]) -> int:
    """Its number, or 0 if the data start at once."""
    if any(map(_names_image, rows.values())):
        data = {cell for cells in rows.values() if _names_image(cells) for cell in cells if cell}
        above = takewhile(lambda number: data.isdisjoint(rows[number]), rows)
    else:  # ids hold digits, and labels come again
        counts = Counter(cell for cells in rows.values() for cell in cells)
        above = takewhile(
            lambda n: all(counts[c] == 1 and not _has_digit(c) for c in rows[n] if c), rows
        )
    numbers = list(above)
    return numbers[-1] if 0 < len(numbers) < len(rows) else 0


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not _names_image(cells)


def _names_image(cells: list[str]) -> bool:
    return any(map(format_by_suffix, cells))
