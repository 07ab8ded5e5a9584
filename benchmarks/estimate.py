"""The estimate that training prints, against the score on new objects. No groups are stated."""

from pathlib import Path
from typing import Any

import numpy as np

import bovw
from benchmarks.harness import table

OTHER_SETS = ["steel", "casting", "eurosat", "malaria", "scene15", "flowers17", "caltech101"]
CROPPED_PHOTOS, CROPS = 75, 4


def measure(data: Path) -> str:
    """Two Markdown tables: real labels, and random ones that no model can learn."""
    runs = [("tiles", preset) for preset in ("dense", "fast", "accurate")]
    runs += [(name, "accurate") for name in OTHER_SETS]
    header = ["Data", "Preset", "Groups", "Estimate", "95% interval"]
    real = [_against_test(data, *run) for run in runs]
    objects = {"ukbench300": bovw.load_dataset(data / "ukbench300"), "shifted crops": _crops(data)}
    random = [_with_random_labels(name, *both) for name, both in objects.items()]
    real_header = [*header, "Test score", "Calibration error"]
    return f"{table(real_header, real)}\n\n{table(['Random labels on', *header[1:]], random)}"


def _against_test(data: Path, name: str, preset: str) -> list[object]:
    model = bovw.make_model(preset).fit(*bovw.load_dataset(data / name / "train"))
    test = bovw.evaluate(model, *bovw.load_dataset(data / name / "test"))
    scores = f"{test.balanced_accuracy:.1%}", f"{test.calibration_error:.3f}"
    return [name, f"`{preset}`", *_estimate(model), *scores]


def _with_random_labels(name: str, images: list[Any], objects: list[Any]) -> list[object]:
    kinds, numbers = np.unique(objects, return_inverse=True)
    labels = np.random.default_rng(0).permutation(len(kinds))[numbers] % 2
    return [name, "`accurate`", *_estimate(bovw.make_model("accurate").fit(images, labels))]


def _estimate(model: Any) -> list[object]:
    result = bovw.evaluate_held_out(model)
    interval = "{:.1%} to {:.1%}".format(*result.balanced_accuracy_interval)
    return [result.n_groups, f"{result.balanced_accuracy:.1%}", interval]


def _crops(data: Path) -> tuple[list[np.ndarray], list[int]]:
    """Several crops of each of some scenes, and the number of the scene that each shows."""
    rng, paths = np.random.default_rng(0), bovw.load_dataset(data / "scene15" / "train")[0]
    crops = []
    for pixels in map(bovw.read_image, rng.permutation(paths)[:CROPPED_PHOTOS].tolist()):
        height, width = (side * 85 // 100 for side in pixels.shape[:2])
        corners = rng.integers(np.subtract(pixels.shape[:2], (height, width)), size=(CROPS, 2))
        crops += [pixels[top : top + height, left : left + width] for top, left in corners]
    return crops, np.arange(CROPPED_PHOTOS).repeat(CROPS).tolist()
