"""Training on many images, on tiny ones and on huge ones, through the command line."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.harness import CACHE, best_time, duration, in_new_process, kept, table, timed
from benchmarks.peers import on_all_cores
from bovw import load_dataset
from bovw.cli import main


class Crops(NamedTuple):
    """A data set of random crops from the training images of `source`."""

    source: str
    count: int
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.count:,} of {self.width} × {self.height}"


HUGE = Crops("flowers17", 68, 6000, 4000)
JOBS = [
    (Crops("cifar10", 50_000, 32, 32), "accurate"),
    (Crops("scene15", 20_000, 224, 224), "dense"),
    (Crops("scene15", 20_000, 224, 224), "fast"),
    (HUGE, "dense"),
    (HUGE, "accurate"),
]


def measure(data: Path) -> str:
    rows = [
        [crops, f"`{name}`", *kept(_cost, crops_folder(data, crops), name)] for crops, name in JOBS
    ]
    decode = partial(cv2.imread, flags=cv2.IMREAD_REDUCED_COLOR_8)
    seconds = best_time(partial(on_all_cores, decode, load_dataset(crops_folder(data, HUGE))[0]), 1)
    rows.append([HUGE, "OpenCV decoding at 1/8, alone", duration(seconds), ""])
    return table(["Images", "Preset", "Time", "Peak memory"], rows)


def _cost(folder: Path, preset: str) -> list[str]:
    seconds, (_, gigabytes) = timed(in_new_process, _train, folder, preset)
    return [duration(seconds), f"{gigabytes:.1f} GB"]


def _train(folder: Path, preset: str) -> None:
    with TemporaryDirectory() as scratch:
        try:
            main(["train", str(folder), "-o", f"{scratch}/m.bovw", "--preset", preset, "--quiet"])
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"bovw train failed on {folder} with {preset}") from None


def crops_folder(data: Path, crops: Crops) -> Path:
    """Where the crops are. They are written once, and kept."""
    folder = CACHE / "crops" / "-".join(map(str, crops))
    if not folder.exists():
        unfinished = folder.with_suffix(".part")
        write = partial(_write, crops, load_dataset(data / crops.source / "train"), unfinished)
        on_all_cores(write, range(crops.count))
        unfinished.rename(folder)
    return folder


def _write(crops: Crops, source: tuple[list[str], list[str]], folder: Path, number: int) -> None:
    rng, (paths, labels) = np.random.default_rng(number), source
    chosen = number * len(paths) // crops.count
    pixels = cv2.imread(paths[chosen], cv2.IMREAD_ANYCOLOR)
    top, left, bottom, right = (rng.random(4) * 0.2 * np.tile(pixels.shape[:2], 2)).astype(int)
    part = pixels[top : -bottom or None, left : -right or None]
    crop = cv2.resize(part, (crops.width, crops.height))
    if crops.width > 1000:  # a camera's noise is most of what its files hold
        crop = cv2.add(crop, rng.integers(0, 12, crop.shape, np.uint8))
    (folder / labels[chosen]).mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(folder / labels[chosen] / f"{number}.jpg"), crop)
