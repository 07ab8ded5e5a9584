"""`bovw demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Annotated

from typer import Option

from bovw.cli import options
from bovw.cli.output import print_table, say

Keep = Annotated[
    Path | None, Option(metavar="FOLDER", help="Write the images here, and leave them there.")
]

_SHOWN = {
    "pixels": "raw pixels, KNN",
    "classic": "keypoint SIFT, word counts, TF-IDF, KNN",
    "dense": "dense SIFT, word counts, TF-IDF, KNN",
}


def command(keep: Keep = None, force: options.Force = False, jobs: options.Jobs = None) -> None:
    """Train, evaluate and predict on pictures that bovw draws. Nothing is downloaded."""
    from bovw import make_demo_dataset
    from bovw.cli import work

    with TemporaryDirectory(prefix="bovw-demo-") as scratch, work.workers(jobs):
        _show(make_demo_dataset(keep or scratch, force=force))
    root = keep or "photos"
    say()
    say("Try it yourself:" if keep else "Now try your own images, with a folder for each class:")
    say(f"  bovw train {root}/train -o model.bovw")
    say(f"  bovw evaluate model.bovw {root}/test")


def _show(root: Path) -> None:
    from bovw import evaluate, load_dataset, make_model

    train, test = load_dataset(root / "train"), load_dataset(root / "test")
    say(f"Drew pictures of {', '.join(sorted(set(train[1])))}:")
    say(f"{len(train[0])} to train on, and {len(test[0])} others to test with.")
    say()
    rows = []
    for preset in _SHOWN:
        began = perf_counter()
        result = evaluate(make_model(preset).fit(*train), *test)
        seconds = f"{perf_counter() - began:.1f} s"
        rows.append([preset, _SHOWN[preset], f"{result.accuracy:.1%}", seconds])
    print_table(rows, ["preset", "pipeline", "accuracy", "time"])
    say()
    say(f"What {preset} says of the first test image of each class:")
    assert result.confidences is not None
    firsts = [result.labels.index(label) for label in result.classes]
    print_table(
        ([Path(test[0][i]).name, result.predictions[i], result.confidences[i]] for i in firsts),
        ["image", "label", "probability"],
    )
