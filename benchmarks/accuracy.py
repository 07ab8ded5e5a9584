"""Each preset on each data set, and on copies in which position and direction say nothing."""

from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.contest import NETWORK, run, title
from benchmarks.harness import table
from bovw import load_dataset

SETS = ["scene15", "caltech101", "flowers17", "cifar10"]
CONTENDERS = ["dense knn", "dense linear", "fast", "accurate", *NETWORK]


def measure(data: Path) -> str:
    with TemporaryDirectory() as scratch:
        folders = [data / name for name in SETS]
        folders.append(_turned_copy(data / "scene15", Path(scratch) / "scene15, turned"))
        rows = [[title(name), *(_cell(name, folder) for folder in folders)] for name in CONTENDERS]
    return table(["Pipeline", *(folder.name for folder in folders)], rows)


def _cell(name: str, folder: Path) -> str:
    result = run(name, folder)
    return f"{result.accuracy:.1%} in {result.seconds:.1f} s"


def _turned_copy(source: Path, target: Path) -> Path:
    """Of each image, a square from a random place and at a random angle."""
    rng = np.random.default_rng(0)
    for part in ("train", "test"):
        for number, (path, label) in enumerate(zip(*load_dataset(source / part), strict=True)):
            pixels = cv2.imread(path, cv2.IMREAD_ANYCOLOR)
            size = np.array(pixels.shape[1::-1])
            side = int(0.62 * size.min())
            centre = rng.uniform(side / 2**0.5, size - side / 2**0.5)
            warp = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), 1)
            warp[:, 2] += side / 2 - centre
            (target / part / label).mkdir(parents=True, exist_ok=True)
            square = cv2.warpAffine(pixels, warp, (side, side), flags=cv2.INTER_CUBIC)
            cv2.imwrite(str(target / part / label / f"{number}.png"), square)
    return target
