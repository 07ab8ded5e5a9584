"""Accuracy on 8-bit images that are turned into the frames of measuring instruments."""

import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tifffile
from sklearn.metrics import balanced_accuracy_score

import bovw
from benchmarks.harness import in_new_process, table
from bovw.images import load_picture

SETS = ["steel", "malaria"]

Rng = np.random.Generator
Written = tuple[np.ndarray, dict[str, Any]]  # the samples, and tifffile's options


def _counts(pixels: np.ndarray, rng: Rng, gain: int = 16) -> np.ndarray:
    """Deeper values, with the low bits that a sensor would have."""
    return pixels * np.uint16(gain) + rng.integers(gain, size=pixels.shape, dtype=np.uint16)


def _hot_pixel(pixels: np.ndarray, rng: Rng) -> Written:
    frame = _counts(pixels, rng)
    frame[rng.integers(frame.shape[0]), rng.integers(frame.shape[1])] = 65535
    return frame, {}


def _near_a_power_of_two(pixels: np.ndarray, rng: Rng) -> Written:
    return np.rint(pixels / 255 * rng.choice([1000, 1030])).astype(np.uint16), {}


def _no_data(pixels: np.ndarray, rng: Rng) -> Written:
    frame = _counts(pixels, rng).astype(np.int16)
    y, x = np.indices(frame.shape[:2])
    frame[x + y < rng.uniform(0, 0.3) * len(frame)] = -32768  # a corner beyond the swath
    return frame, {"extratags": [(42113, "s", 0, "-32768")]}


def _planes(pixels: np.ndarray, rng: Rng) -> Written:
    options = {"photometric": "minisblack", "planarconfig": "separate"}
    compression = {"compression": str(rng.choice(["lzw", "zstd"]))}
    return np.moveaxis(_bands(pixels, rng, 3), 2, 0), options | compression


def _bands(pixels: np.ndarray, rng: Rng, count: int) -> np.ndarray:
    """Bands that sample the spectrum from red to blue, each with noise of its own."""
    rgb = np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3))
    mixing = np.array([np.interp(np.linspace(0, 2, count), range(3), row) for row in np.eye(3)])
    return _counts(np.rint(rgb @ mixing).astype(np.uint8), rng)


def _with_infrared(make: Callable[[np.ndarray, Rng], np.ndarray]) -> Callable[..., Written]:
    def write(pixels: np.ndarray, rng: Rng) -> Written:
        rgb = _bands(pixels, rng, 3)
        return np.dstack([rgb, make(rgb[..., 0], rng).astype(np.uint16)]), {"photometric": "rgb"}

    return write


def _stack(count: int, flavour: str) -> Callable[[np.ndarray, Rng], Written]:
    options = {flavour: True, "metadata": {"axes": "CYX"}}
    return lambda pixels, rng: (np.moveaxis(_bands(pixels, rng, count), 2, 0), options)


FRAMES: dict[str, Callable[[np.ndarray, Rng], Written]] = {
    "8 bits": lambda pixels, _: (pixels, {}),
    "12 bits, with a hot pixel": _hot_pixel,
    "a narrow range on a pedestal": lambda pixels, rng: (_counts(pixels, rng, 2) + 30000, {}),
    "floats in kelvin": lambda pixels, _: (290 + pixels / np.float32(20), {}),
    "normalised for a network": lambda pixels, _: ((pixels / np.float32(255) - 0.45) / 0.22, {}),
    "a maximum of 1000 or 1030": _near_a_power_of_two,
    "a corner of declared no-data": _no_data,
    "three planes in LZW or zstd": _planes,
    "RGB with infrared that follows red": _with_infrared(lambda red, _: 0.6 * red + 400),
    "RGB with infrared that opposes red": _with_infrared(lambda red, _: 4095 - red),
    "RGB with a band of noise": _with_infrared(lambda red, rng: rng.integers(4096, size=red.shape)),
    "2 ImageJ channels": _stack(2, "imagej"),
    "6 OME channels": _stack(6, "ome"),
    "13 OME channels": _stack(13, "ome"),
}


def measure(data: Path) -> str:
    """A Markdown table of the accuracy of `fast` on each kind of frame, and one of memory."""
    rows = [[kind, *(f"{accuracy(data / name, kind):.1%}" for name in SETS)] for kind in FRAMES]
    memory = [[f"24 megapixels, 16 bits, {n} ch.", f"{_memory(n):.0f} MB"] for n in (1, 3)]
    return f"{table(['Frames', *SETS], rows)}\n\n{table(['TIFF', 'Memory to read it'], memory)}"


def accuracy(root: Path, kind: str) -> float:
    """Train and test on the set at `root`, with each image written as this `kind` of TIFF."""
    rng, parts = np.random.default_rng(0), []
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for part in ("train", "test"):
            paths, labels = bovw.load_dataset(root / part)
            files = [f"{folder}/{part}{number}.tif" for number in range(len(paths))]
            for path, file in zip(paths, files, strict=True):
                samples, options = FRAMES[kind](bovw.read_image(path), rng)
                tifffile.imwrite(file, samples, **options)
            parts.append((files, labels))
        train, (files, labels) = parts
        return balanced_accuracy_score(labels, bovw.make_model("fast").fit(*train).predict(files))


def _memory(channels: int) -> float:
    """How many more MB a process needs for a large image than for a small one."""
    peaks = []
    with TemporaryDirectory() as folder:
        for size in (40, 60), (4000, 6000):
            samples = np.random.default_rng(0).integers(4096, size=(*size, channels), dtype="u2")
            tifffile.imwrite(f"{folder}/a.tif", samples.squeeze())
            peaks.append(in_new_process(load_picture, f"{folder}/a.tif", 320)[1])
    return 1000 * (peaks[1] - peaks[0])
