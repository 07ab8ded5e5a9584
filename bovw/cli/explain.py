"""`bovw explain`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bovw._errors import BovwError
from bovw.cli import options
from bovw.cli.output import note, print_json, print_table, say, warn

if TYPE_CHECKING:
    from bovw.explanation.result import Explanation

Image = Annotated[Path, Argument(metavar="IMAGE", help="One image file.")]
Label = Annotated[
    str | None, Option(metavar="CLASS", help="The class to explain.", show_default="the answer")
]
Against = Annotated[
    str | None, Option(metavar="CLASS", help="Show what tells it from this other class.")
]


def command(
    model_file: options.Model,
    image: Image,
    output: options.Output,
    data: options.TrainingData,
    label: Label = None,
    against: Against = None,
    format: options.Report = options.ReportFormat.table,
    force: options.Force = False,
) -> None:
    """Draw where the evidence for a label lies, and which words carry it."""
    from matplotlib.figure import Figure

    from bovw import explain
    from bovw.cli import work
    from bovw.plots import plot_explanation
    from bovw.storage.outputs import check_output, picture_format, save_figure

    picture_format(output)
    check_output(output, "explanation", force=force, inputs=[model_file, image, data.path])
    model, image = work.load_model(model_file), image.expanduser()
    result, names = explain(model, image, label, against=against), None
    if result.neighbors:
        names, files = _training_files(model_file, data, result)
        check_output(output, "explanation", force=force, inputs=files or ())
        result = explain(model, image, label, against=against, training_images=files)
    save_figure(plot_explanation(result, Figure()), output, "explanation", force=force)
    for remark in result.notes:
        note(remark)
    if any(neighbor.image is None for neighbor in result.neighbors):
        advice = (
            f"They are not in {data.path}, or have changed." if data.path else "Pass --data DATA."
        )
        warn(f"some of the nearest training images were not found, so are not drawn. {advice}")
    if format == "json":
        print_json(_facts(result, names))
    else:
        _print(_facts(result, names))


def _training_files(model_file: Path, data: options.Data, result: "Explanation") -> tuple[Any, Any]:
    """The names of all training images, and their files, with None for all but the neighbours."""
    from bovw.storage import read_metadata

    source = Path(data.path).expanduser()
    if not source.exists():
        raise BovwError(f"{source}: there is no such folder or label file. Check the path.")
    record = read_metadata(model_file).get("training")
    if not isinstance(record, dict) or not {"paths", "hashes"} <= set(record):
        paths = data.read().paths if data.path else None
        return paths, paths
    if data.path:
        roots = [source if source.is_dir() else source.parent]
    else:
        roots = list(_nearby(model_file.expanduser(), result.image))
    wanted = {neighbor.position for neighbor in result.neighbors}
    known = enumerate(zip(record["paths"], record["hashes"], strict=True))
    return record["paths"], [_find(roots, *file) if n in wanted else None for n, file in known]


def _nearby(model_file: Path, image: Path) -> Iterator[Path]:
    """Where a training set usually is. A model records no absolute path, which may be private."""
    beside_test_set = image.absolute().parent.parent.parent
    for start in (model_file.parent, Path(), beside_test_set):
        yield from (start, *start.glob("*/"))
    yield from Path().glob("*/train/")


def _find(roots: list[Path], name: str, digest: str) -> Path | None:
    from bovw.images import content_hash

    for root in roots:
        with suppress(OSError, BovwError):
            if (root / name).is_file() and content_hash(root / name) == digest:
                return root / name
    return None


def _facts(result: "Explanation", names: list[str] | None) -> dict[str, Any]:
    keys = "label", "against", "probability", "prediction", "score", "bias"
    has_views = any(neighbor.view for neighbor in result.neighbors)
    return {key: getattr(result, key) for key in keys} | {
        "words": [
            {"word": word.number, "share": word.share, "patches": len(word.patches)}
            for word in result.top_words()
        ],
        "neighbors": [
            {
                "image": names[neighbor.position] if names else f"image {neighbor.position}",
                "label": neighbor.label,
                "distance": neighbor.distance,
                "shared_words": [word.number for word in neighbor.words],
            }
            | ({"view": neighbor.view} if has_views else {})
            for neighbor in result.neighbors
        ],
    }


def _print(facts: dict[str, Any]) -> None:
    tables = facts.pop("words"), facts.pop("neighbors")
    print_table((key, _text(value)) for key, value in facts.items() if value is not None)
    for rows in filter(None, tables):
        say()
        header = [key.replace("_", " ") for key in rows[0]]
        print_table(([*map(_text, row.values())] for row in rows), header)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.4f}" if isinstance(value, float) else str(value)
