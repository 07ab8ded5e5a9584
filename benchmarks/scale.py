"""Training on many images, on tiny ones and on huge ones, through the command line."""

import sys
from functools import partial
from os import wait4
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.harness import best_time, duration, table, timed
from benchmarks.peers import on_all_cores
from bovw import load, load_dataset, read_image

_DEPENDENCIES = "import cv2, numba, PIL.Image, rich.table, sklearn.pipeline, typer"


def measure(data: Path) -> str:
    with TemporaryDirectory() as name:
        scratch = Path(name)
        return "\n\n".join([_one_image(data, scratch), _sizes(data, scratch)])


def _one_image(data: Path, scratch: Path) -> str:
    path, model, rows = load_dataset(data / "scene15" / "test")[0][500], scratch / "m.bovw", []
    for preset in ("classic", "dense", "fast", "accurate"):
        _bovw("train", data / "scene15" / "train", "-o", model, "--preset", preset)
        loaded = best_time(partial(load(model).predict_proba, [path]), 50)
        both = partial(_python, "-c", _DEPENDENCIES), partial(_bovw, "predict", model, path)
        # In turns, so that a slow spell of the machine falls on both.
        imports, command = np.min([[timed(work)[0] for work in both] for _ in range(6)], axis=0)
        size = f"{model.stat().st_size / 1e6:.0f} MB"
        cells = *map(duration, (loaded, command, imports)), f"{command / imports:.2f}×"
        rows.append([f"`{preset}`", size, *cells])
    header = ["One image", "Model file", "Loaded model", "`bovw predict`"]
    return table([*header, "Importing the dependencies", "Ratio"], rows)


def _sizes(data: Path, scratch: Path) -> str:
    scenes, tiny = data / "scene15" / "train", data / "cifar10" / "train"
    huge = _crops(data / "flowers17" / "train", scratch / "huge", 68, (6000, 4000))
    jobs = [
        ("4,500 crops of 224 pixels", _crops(scenes, scratch / "a", 4500), ["dense", "fast"]),
        ("45,000 such crops", _crops(scenes, scratch / "b", 45_000), ["dense", "fast"]),
        ("60,000 of 32 pixels", _crops(tiny, scratch / "c", 60_000, (32, 32)), ["dense"]),
        ("50,000 of 32 pixels", _crops(tiny, scratch / "d", 50_000, (32, 32)), ["accurate"]),
        ("68 photos of 24 megapixels", huge, ["classic", "dense", "accurate"]),
    ]
    rows = []
    for name, folder, presets in jobs:
        for preset in presets:
            work = partial(_bovw, "train", folder, "-o", scratch / "m.bovw", "--preset", preset)
            seconds, gigabytes = timed(work)
            rows.append([name, f"`{preset}`", duration(seconds), f"{gigabytes:.1f} GB"])
            print(*rows[-1], flush=True)
    decode = partial(cv2.imread, flags=cv2.IMREAD_REDUCED_COLOR_8)
    seconds = best_time(partial(on_all_cores, decode, load_dataset(huge)[0]), 1)
    rows.append([jobs[-1][0], "OpenCV decoding at 1/8, alone", duration(seconds), ""])
    return table(["`bovw train` on", "Preset", "Time", "Peak memory"], rows)


def _crops(source: Path, target: Path, count: int, size: tuple[int, int] = (224, 224)) -> Path:
    """A data set of `count` random crops of the images in `source`."""
    paths, labels = load_dataset(source)

    def write(number: int) -> None:
        rng = np.random.default_rng(number)
        chosen = number * len(paths) // count
        pixels = read_image(paths[chosen])
        top, left, bottom, right = (rng.random(4) * 0.2 * np.tile(pixels.shape[:2], 2)).astype(int)
        crop = cv2.resize(pixels[top : -bottom or None, left : -right or None], size)
        if size[0] > 1000:  # a camera's noise is most of what its files hold
            crop = cv2.add(crop, rng.integers(0, 12, crop.shape, np.uint8))
        (target / labels[chosen]).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(target / labels[chosen] / f"{number}.jpg"), crop)

    on_all_cores(write, range(count))
    return target


def _bovw(*arguments: object) -> float:
    return _python("-m", "bovw", *arguments, "--quiet")


def _python(*arguments: object) -> float:
    """Run Python, and return its peak memory in GB."""
    process = Popen([sys.executable, *map(str, arguments)], stdout=DEVNULL)
    _, status, usage = wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {arguments}")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
