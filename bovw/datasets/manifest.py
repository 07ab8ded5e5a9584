"""Reading a table of paths and labels, as spreadsheets save it."""

import csv
import io
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bovw._errors import BovwError
from bovw.images.formats import format_by_content

# Column names in order of preference, compared without case, spaces or punctuation.
_PATH_NAMES = (
    "(relative|full)?(image|img|photo)?(file)?paths?",
    "(image|img|photo)?file(name)?s?",
    "(image|img|photo)(name)?s?",
)
_LABEL_NAMES = ("labels?", "labelname|class(es|name|label)?|categor(y|ies|yname)")
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 100
# With more code pages to choose from, a few Western labels are often taken for another language.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


class _Header(NamedTuple):
    row: int
    delimiter: str
    cells: list[str]
    path: int
    labels: list[int]


def read_manifest(manifest: Path, *, labelled: bool = True) -> dict[str, str]:
    """Each image's path and its label, in the order of the rows. Unless `labelled`, it is ""."""
    text, encoding = _read_text(manifest)
    header = _find_header(manifest, text, labelled)
    folder = str(manifest.parent)
    first: dict[str, tuple[int, str, str]] = {}
    for row, name, label in _entries(manifest, text, header, labelled):
        path = _locate(folder, name)
        earlier, _, known = first.setdefault(_identity(path), (row, path, label))
        if known != label:
            raise BovwError(
                f"{manifest}, row {row}: {name} is labelled {label!r} here, but {known!r} in "
                f"row {earlier}. Keep one of the two rows."
            )
    if not first:
        raise BovwError(f"{manifest}: there are no images below the header. Add a row for each.")
    accented = sorted({label for *_, label in first.values() if not label.isascii()})
    if accented and not encoding.lower().startswith("utf"):
        warnings.warn(
            f"{manifest} does not record its code page. As {encoding}, it has labels such as "
            f"{accented[:3]}. If those look wrong, save it as CSV UTF-8.",
            stacklevel=3,
        )
    return {path: label for _, path, label in first.values()}


def _read_text(manifest: Path) -> tuple[str, str]:
    """The text and its encoding."""
    try:
        data = manifest.read_bytes()
    except OSError as error:
        raise BovwError(f"{manifest}: cannot read it ({error.strerror}). Check the file.") from None
    if format_by_content(data):
        raise BovwError(f"{manifest}: this is one image. Pass a folder of classes or a manifest.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BovwError(f"{manifest}: this is a workbook or an archive. Save as CSV, or unpack it.")
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)[
        "encoding"
    ]
    try:
        return data.decode(encoding or "utf-8"), encoding or "utf-8"
    except UnicodeDecodeError:
        raise BovwError(f"{manifest}: its encoding is unknown. Save it as CSV UTF-8.") from None


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
        yield [cell.strip() for cell in cells]


def _find_header(manifest: Path, text: str, labelled: bool) -> _Header:
    """The first row that names both columns, or failing that the widest that names the paths."""
    found = [header for delimiter in _DELIMITERS for header in _headers(text, delimiter)]
    if complete := [header for header in found if header.labels]:
        return min(complete, key=lambda header: (header.row, -len(header.cells)))
    if found and not labelled:
        return max(found, key=lambda header: (len(header.cells), -header.row))
    if found:
        raise BovwError(
            f"{manifest}, row {found[0].row}: there is no column of labels among "
            f"{found[0].cells}. Name it label, class or category."
        )
    raise BovwError(
        f"{manifest}: there is no header that names a column of paths. Start with a row such as "
        "path,label (or file, filename, image; class, category)."
    )


def _headers(text: str, delimiter: str) -> Iterator[_Header]:
    lines = islice(io.StringIO(text, newline=""), _TITLE_ROWS)
    with suppress(csv.Error):
        for row, cells in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True)):
            names = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
            if paths := _columns(names, _PATH_NAMES):
                labels = _columns(names, _LABEL_NAMES)
                yield _Header(row + 1, delimiter, [c.strip() for c in cells], paths[0], labels)


def _columns(names: list[str], wanted: tuple[str, ...]) -> list[int]:
    """The columns that match the first pattern that any column matches."""
    matches = ([n for n, name in enumerate(names) if re.fullmatch(each, name)] for each in wanted)
    return next(filter(None, matches), [])


def _entries(
    manifest: Path, text: str, header: _Header, labelled: bool
) -> Iterator[tuple[int, str, str]]:
    row = 0
    try:
        for row, cells in enumerate(_rows(text, header.delimiter), start=1):
            # The header comes again where files were joined.
            if row > header.row and any(cells) and cells != header.cells:
                yield row, *_entry(cells, header, labelled)
    except BovwError as error:
        raise BovwError(f"{manifest}, row {row}: {error}") from None
    except csv.Error as error:
        raise BovwError(f"{manifest}, row {row + 1}: {error}. Check its quotation marks.") from None


def _entry(cells: list[str], header: _Header, labelled: bool) -> tuple[str, str]:
    if any(cells[len(header.cells) :]):
        raise BovwError(
            "there are more cells than the header has. Put quotation marks around a value "
            f"that holds {header.delimiter!r}."
        )
    cells = cells + [""] * (len(header.cells) - len(cells))
    name = cells[header.path]
    if not name:
        raise BovwError("the path is missing. Add it, or delete the row.")
    labels = {cells[column] for column in header.labels} if labelled else {""}
    if len(labels) > 1:
        columns = " and ".join(repr(header.cells[column]) for column in header.labels)
        raise BovwError(f"the columns {columns} disagree. Name only the one to learn 'label'.")
    label = labels.pop()
    if labelled and not label:
        raise BovwError(f"the label of {name} is missing. Add it, or delete the row.")
    if re.search(r"[\r\n\0]", name + label):
        raise BovwError("a path or label holds a line break or a NUL. Check its quotation marks.")
    return name, label


def _locate(folder: str, name: str) -> str:
    if "\\" in name and not os.path.lexists(Path(folder, name)):
        name = name.replace("\\", "/")
    return str(Path(folder, name))


def _identity(path: str) -> str:
    return os.path.normcase(os.path.abspath(path))  # noqa: PTH100  (resolve would touch the disk)
