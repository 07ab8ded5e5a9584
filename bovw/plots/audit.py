"""The audit's HTML report."""

from itertools import takewhile
from pathlib import Path

from bovw._runtime.threads import map_images
from bovw.evaluation.auditing import Audit, Name
from bovw.evaluation.repeats.conflicts import name_of
from bovw.plots.page import render_page, thumbnail
from bovw.plots.text import file_captions
from bovw.storage.outputs import save_page

_MOST = {"groups": 100, "members": 12, "images": 60}
_FILE_WIDTH = 24


def write_audit_report(
    path: str | Path, result: Audit, *, title: str = "Audit", force: bool = False
) -> None:
    """Write the findings of `audit` as one HTML page, with the pictures side by side.

    The page holds thumbnails, and the names of the files below the folder that they share.

    Parameters
    ----------
    path : str or Path
    result : Audit
    title : str
    force : bool
        Replace an existing file even if it is not such a report.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from bovw import audit
    >>> with TemporaryDirectory() as folder:
    ...     write_audit_report(page := Path(folder, "audit.html"), audit(["missing.png"]))
    ...     "missing.png" in page.read_text(encoding="utf-8")
    True
    """
    positions = {name_of(image, position): position for position, image in enumerate(result.images)}
    shown, names = _shown(result), _relative(list(positions))
    pictures = map_images(thumbnail, [result.images[positions[name]] for name in shown])
    page = render_page(
        "audit",
        title=title,
        result=result,
        most=_MOST,
        names=names,
        captions=file_captions([names[name] for name in shown], _FILE_WIDTH),
        labels={name: result.labels[positions[name]] for name in shown if result.labels},
        pictures=dict(zip(shown, pictures, strict=True)),
    )
    save_page(page, path, "audit report", force=force)


def _shown(result: Audit) -> list[Name]:
    groups = result.copies[: _MOST["groups"]]
    groups += [conflict.paths for conflict in result.conflicts[: _MOST["groups"]]]
    singles = [suspect.path for suspect in result.suspect_labels[: _MOST["images"]]]
    singles += [outlier.path for outlier in result.outliers[: _MOST["images"]]]
    members = [name for group in groups for name in group[: _MOST["members"]]]
    return list(dict.fromkeys([*members, *singles]))


def _relative(names: list[Name]) -> dict[Name, str]:
    """Each path without the folders that all share, which may be private."""
    parts = {name: Path(name).absolute().parts for name in names if isinstance(name, str)}
    levels = zip(*(each[:-1] for each in parts.values()), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return {n: "/".join(parts[n][shared:]) if isinstance(n, str) else f"image {n}" for n in names}
