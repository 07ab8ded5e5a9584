"""Reading a label file into rows of text, whichever program wrote it."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from bovw._errors import BovwError
from bovw._text import listed
from bovw.datasets.exports import read_records
from bovw.datasets.selection import NAMES_SHOWN
from bovw.images.formats import format_by_content, format_by_suffix

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".xml")

# What columns are called, in order of preference, without case, spaces or punctuation.
PATH = (
    "(relative|full)?(image|img|photo)?(file)?paths?",
    "(image|img|photo)?file(name)?s?",
    "(image|img|photo)(name)?s?|externalid",
)
ID = ("(image|img|photo|file)id", "id(code)?|name")
LABEL = (
    "labels?",
    "labelname|class(es|name|label)?|categor(y|ies|yname)",
    "target|choices?|radioanswername|fileattributes",
)
SPLIT = ("(data(set)?)?split|subset|partition|is(train(ing)?|test|val(id(ation)?)?)",)

_DELIMITERS = ",;\t| "
_SAMPLED_ROWS = 100
# With more code pages to choose from, a few Western labels are often taken for another language.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_PACKED = re.compile(
    rb"PK\x03\x04|\xd0\xcf\x11\xe0|PAR1\x15|\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a"
    rb"|\x28\xb5\x2f\xfd|(?s:.{257})ustar[\0 ]"
)


class Table(NamedTuple):
    """The columns' names, and each row's cells by its number. Unnamed columns are "1", "2"…"""

    path: Path
    columns: list[str]
    rows: dict[int, list[str]]

    def column(self, place: int) -> list[str]:
        return [cells[place] for cells in self.rows.values()]

    def listed_columns(self) -> str:
        return listed(self.columns, NAMES_SHOWN)

    def error(self, message: str, row: int | None = None) -> BovwError:
        return BovwError(f"{self.path}{f', row {row}' if row else ''}: {message}")


def read_table(path: Path, expected: Collection[str] = ()) -> Table:
    """Read delimited text, JSON or XML. The `expected` column names help to find the header."""
    text = _read_text(path)
    if records := read_records(path, text):
        columns = list(dict.fromkeys(name for record in records for name in record))
        cells = ([record.get(name, "") for name in columns] for record in records)
        return Table(path, columns, dict(enumerate(cells, start=1)))
    delimiter = max(_DELIMITERS, key=lambda one: _fitness(path, text, one, expected))
    rows = dict(_rows(path, text, delimiter))
    header = _named_header(rows, expected)[-1]
    if not header:
        rows = {n: cells for n, cells in rows.items() if cells[0][:1] != "#" or _names_image(cells)}
        header = _last_row_above_data(rows)
    return _below_header(path, rows, header, delimiter)


def named(columns: Sequence[str], patterns: Sequence[str]) -> list[int]:
    """The places of the columns that match the first of the `patterns` that any column matches.

    A nested field such as "data.image" goes by its whole name and by "image".
    """
    parts = [re.sub(r"[^\w.]|_", "", column).lower().split(".") for column in columns]
    endings = [["".join(words[start:]) for start in range(len(words))] for words in parts]
    for pattern in map(re.compile, patterns):
        if found := [n for n, names in enumerate(endings) if any(map(pattern.fullmatch, names))]:
            return found
    return []


def _read_text(path: Path) -> str:
    import chardet

    data = _read_bytes(path)
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    try:
        text = data.decode(encoding := str(found["encoding"]))
    except (UnicodeDecodeError, LookupError):
        raise BovwError(f"{path}: this cannot be read as text. Save it as CSV UTF-8.") from None
    if not (text.isascii() or encoding.lower().startswith("utf")):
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
            if _PACKED.match(head):
                raise BovwError(
                    f"{path}: this is a workbook, a Parquet file or an archive. Save it as CSV, "
                    "or unpack it and pass the folder or label file that it holds."
                )
            return head + file.read()
    except OSError as error:
        raise BovwError(f"{path}: cannot read it ({error.strerror}). Check the file.") from None


def _rows(
    path: Path, text: str, delimiter: str, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with its number."""
    lines, number = io.StringIO(text, newline=""), 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for number, cells in enumerate(reader, start=1):
            if any(cells := [cell.strip() for cell in cells]):
                yield number, _with_whole_path(cells) if delimiter == " " else cells
    except csv.Error as error:
        if strict:
            where = f"{path}, row {number + 1}"
            raise BovwError(f"{where}: {error}. Check its quotation marks.") from None


def _with_whole_path(words: list[str]) -> list[str]:
    """Where spaces part the columns, a path's own spaces are those before its suffix."""
    words = list(filter(None, words))
    end = next((n for n, word in enumerate(words[:-1], start=1) if format_by_suffix(word)), 0)
    return [" ".join(words[:end]), *words[end:]] if end else words


def _fitness(path: Path, text: str, delimiter: str, expected: Collection[str]) -> tuple[int, ...]:
    """The best delimiter reveals a header, or else divides most of the first rows."""
    rows = dict(islice(_rows(path, text, delimiter, strict=False), _SAMPLED_ROWS))
    divided = [cells for cells in rows.values() if cells[1:]]
    count = len(divided) + sum(map(_names_image, divided)) if 2 * len(divided) >= len(rows) else 0
    # A title such as "Images by class" would pass for a header if spaces parted its columns.
    return (*_named_header({} if delimiter == " " else rows, expected)[:2], count)


def _named_header(rows: dict[int, list[str]], expected: Collection[str]) -> tuple[int, int, int]:
    """The score, width and number of the row that names the most of the columns that we need."""
    best = (0, 0, 0)
    for number in takewhile(lambda n: not _names_image(rows[n]), islice(rows, _SAMPLED_ROWS)):
        cells = rows[number]
        has_labels = bool(named(cells, LABEL) or set(cells) & set(expected))
        score = 2 * bool(named(cells, PATH + ID)) + has_labels
        # A lone "class" or "target" may be a label, if it is further down or follows an id.
        if score > 1 or (score and number == 1 and not _has_digit(cells[0])):
            found = (score, sum(map(bool, cells)), number)
            best = found if found[:2] > best[:2] else best
    return best


def _last_row_above_data(rows: dict[int, list[str]]) -> int:
    """The number of a title, or of a header in words that we do not know; or else 0."""
    data = list(filter(_names_image, rows.values()))
    if not data:  # numbered ids, below one row that has no number
        data = [cells for cells in rows.values() if _has_digit(cells[0])]
        data = data if len(data) == len(rows) - 1 else []
    values = {cell for cells in data for cell in cells if cell}
    return max(takewhile(lambda n: values and values.isdisjoint(rows[n]), rows), default=0)


def _below_header(path: Path, rows: dict[int, list[str]], header: int, delimiter: str) -> Table:
    names = rows.get(header, [])
    if sum(map(bool, names)) < 2 and not named(names, PATH + ID + LABEL):
        names = []  # it was a title
    # The header comes again where files were joined.
    rows = {n: cells for n, cells in rows.items() if n > header and cells != names}
    if not rows:
        raise BovwError(f"{path}: there are no images in this file. Add a row for each.")
    if delimiter == " " and not names and len(set(map(len, rows.values()))) > 1:
        rows = {n: [first, " ".join(rest)] for n, (first, *rest) in rows.items()}
    width = len(names) or len(next(iter(rows.values())))
    table = Table(path, names or [str(place + 1) for place in range(width)], rows)
    for number, cells in rows.items():
        if any(cells[width:]):
            advice = f"Put quotation marks around a value that holds {delimiter!r}."
            raise table.error(f"there are more cells than in the first row. {advice}", number)
        cells += [""] * (width - len(cells))
    return table


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _names_image(cells: list[str]) -> bool:
    return any(map(format_by_suffix, cells))
