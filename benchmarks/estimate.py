"""The estimate that training prints, against the score on new objects. No groups are stated."""

from contextlib import redirect_stdout, suppress
from cProfile import Profile
from io import BytesIO, StringIO
from pathlib import Path
from pstats import Stats
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

import bovw
from benchmarks.harness import duration, table
from bovw.cli import main

OTHER_SETS = ["steel", "casting", "eurosat", "malaria", "scene15", "flowers17", "caltech101"]
CROPPED_PHOTOS, CROPS = 75, 4
RESAVED = 50
TIMED_SETS = ["steel", "tiles", "scene15"]
# The functions that find groups or give held-out answers. None of them calls another.
ESTIMATING = [
    *("learn_groups", "pair_copies", "revisions", "_rescore", "_learn_from_held_out"),
    *("conflict_warning", "balanced_accuracy_interval"),
]


def measure(data: Path) -> str:
    """Three Markdown tables: real labels, random ones that no model can learn, and the cost."""
    runs = [("tiles", preset) for preset in ("dense", "fast", "accurate")]
    runs += [(name, "accurate") for name in OTHER_SETS]
    header = ["Data", "Preset", "Groups", "Estimate", "95% interval"]
    real = [_against_test(data, *run) for run in runs]
    objects = {"ukbench300": bovw.load_dataset(data / "ukbench300"), "shifted crops": _crops(data)}
    random = [_with_random_labels(name, *both) for name, both in objects.items()]
    real_header = [*header, "Test score", "Calibration error", "Seen: test", "Seen: re-saved"]
    presets = ["dense", "fast", "accurate"]
    costs = [[name, *(_cost(data, name, one) for one in presets)] for name in TIMED_SETS]
    tables = [
        table(real_header, real),
        table(["Random labels on", *header[1:]], random),
        table(["Time added on", *(f"`{one}`" for one in presets)], costs),
    ]
    return "\n\n".join(tables)


def _against_test(data: Path, name: str, preset: str) -> list[object]:
    paths, labels = bovw.load_dataset(data / name / "train")
    model, step = bovw.make_model(preset).fit(paths, labels), len(paths) // RESAVED + 1
    resaved = bovw.evaluate(model, [_resaved(path) for path in paths[::step]], labels[::step])
    test = bovw.evaluate(model, *bovw.load_dataset(data / name / "test"))
    scores = f"{test.balanced_accuracy:.1%}", f"{test.calibration_error:.3f}"
    seen = [f"{np.mean(result.seen_in_training):.0%}" for result in (test, resaved)]
    return [name, f"`{preset}`", *_estimate(model), *scores, *seen]


def _resaved(path: str) -> np.ndarray:
    Image.fromarray(bovw.read_image(path)).save(file := BytesIO(), "JPEG", quality=75)
    return np.asarray(Image.open(file))


def _cost(data: Path, name: str, preset: str) -> str:
    """What the groups and the estimate add to the rest of `bovw train`, on one thread."""
    with TemporaryDirectory() as folder, redirect_stdout(StringIO()), Profile() as profile:
        options = ["--preset", preset, "--jobs", "1", "--quiet", "-o", f"{folder}/model.bovw"]
        with suppress(SystemExit):
            main(["train", str(data / name / "train"), *options])
    whole = Stats(profile).get_stats_profile()
    own = sum(whole.func_profiles[one].cumtime for one in ESTIMATING if one in whole.func_profiles)
    return f"{own / (whole.total_tt - own):.1%} of {duration(whole.total_tt - own)}"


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
