"""What each feature costs on a few images and on very many, in Python and on the command line."""

import csv
import shlex
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import tifffile

import bovw
from benchmarks.harness import CACHE, duration, kept, table, timed
from benchmarks.peers import on_all_cores
from benchmarks.scale import Crops, crops_folder
from bovw.cli.settings import apply_settings
from bovw.plots import write_report

FEW, MANY = 50, 50_000
MANY_TO_AUDIT = 5_000  # the audit fits `accurate`, which no setting makes quick
IMAGES_PER_GROUP = 2

# With so little to encode, the time is that of the feature and not that of the preset.
SMALL = ["min_size=32", "scales=1", "max_words=16"]
TRAIN = "--preset fast --set " + " --set ".join(SMALL)
WITH_ORB = ["extractor=ORB", "min_size=64", "max_words=100"]


class Feature(NamedTuple):
    """The same work in two forms. Both run in a folder that `_prepare` has filled."""

    python: Callable[[], Any]
    command: str
    many: int = MANY


def _model(preset: str = "fast", settings: list[str] = SMALL) -> Any:
    apply_settings(model := bovw.make_model(preset), settings)
    return model


def _train(folder: str = "photos", *choice: Any) -> None:
    bovw.evaluate_held_out(_model(*choice).fit(*bovw.load_dataset(folder)))


def _train_with_options() -> None:
    data = bovw.read_dataset("labels.csv", group_by="object")
    model = _model().set_params(classify__target_recall={"cat": 0.9})
    model.fit(data.paths, data.labels, encode__groups=data.groups, classify__groups=data.groups)
    write_report("python.html", bovw.evaluate_held_out(model, data.paths), model)


FEATURES = {
    "`train`, with its estimate": Feature(_train, f"train photos -o model.bovw {TRAIN}"),
    "`train` from a label file, with `--group-by`, `--target-recall` and `--report`": Feature(
        _train_with_options,
        f"train labels.csv -o other.bovw {TRAIN} --group-by object --target-recall cat=0.9 "
        "--report command.html",
    ),
    "`train` on two of the four bands of 16-bit TIFFs": Feature(
        partial(_train, "bands", "fast", [*SMALL, "channels=0,2"]),
        f"train bands -o other.bovw {TRAIN} --channels 0,2",
    ),
    "`train` with `classic` and ORB": Feature(
        partial(_train, "photos", "classic", WITH_ORB),
        "train photos -o other.bovw --preset classic --set " + " --set ".join(WITH_ORB),
    ),
    "`predict`, with statuses": Feature(
        lambda: bovw.predict(bovw.load("model.bovw"), bovw.load_dataset("photos")[0]),
        "predict model.bovw photos --format csv",
    ),
    "`evaluate`, with the count of leaks": Feature(
        lambda: bovw.evaluate(bovw.load("model.bovw"), *bovw.load_dataset("photos")),
        "evaluate model.bovw photos",
    ),
    "`audit`": Feature(
        lambda: bovw.audit(*bovw.load_dataset("photos")), "audit photos", MANY_TO_AUDIT
    ),
}


def measure(data: Path) -> str:
    """A Markdown table, with a row for each feature and number of images."""
    rows = [
        [name if count == FEW else "", f"{count:,}", *kept(_times, name, _prepare(data, count))]
        for name, feature in FEATURES.items()
        for count in (FEW, feature.many)
    ]
    return table(["Feature", "Images", "Python", "Command"], rows)


def _times(name: str, folder: Path) -> list[str]:
    """Both forms run side by side, on one thread each."""
    python, command, _ = FEATURES[name]
    arguments = [sys.executable, "-m", "bovw", *shlex.split(command), "--jobs", "1", "--quiet"]
    run = partial(subprocess.run, arguments, cwd=folder, check=True, capture_output=True)
    with joblib.parallel_config(n_jobs=1), warnings.catch_warnings(action="ignore"):
        with chdir(folder.with_name(str(FEW))):
            python()  # loads the kernels
        with chdir(folder), ThreadPoolExecutor(1) as pool:
            by_command = pool.submit(timed, run)
            return [duration(timed(python)[0]), duration(by_command.result()[0])]


def _prepare(data: Path, count: int) -> Path:
    """A folder with `count` photos, a label file for them, and their copies as bands."""
    folder = CACHE.resolve() / "features" / str(count)
    if not (folder / "labels.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "photos").unlink(missing_ok=True)
        (folder / "photos").symlink_to(
            crops_folder(data, Crops("cifar10", count, 32, 32)).resolve()
        )
        with chdir(folder):
            paths, labels = bovw.load_dataset("photos")
            on_all_cores(_write_bands, paths)
            groups = np.arange(count) // IMAGES_PER_GROUP
            with Path("labels.csv").open("w", newline="") as file:
                rows = zip(paths, labels, groups, strict=True)
                csv.writer(file).writerows([("path", "label", "object"), *rows])
    return folder


def _write_bands(photo: str) -> None:
    rgb = bovw.read_image(photo).astype(np.uint16) * 13 + 300
    file = Path("bands", *Path(photo).parts[1:]).with_suffix(".tif")
    file.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(file, np.dstack([rgb, 4095 - rgb[..., 0]]), photometric="rgb")
