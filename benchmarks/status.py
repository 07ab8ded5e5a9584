"""How well the status tells foreign photos and broken frames from a model's own kind of image."""

from collections.abc import Iterator
from pathlib import Path
from time import thread_time
from typing import Any

import cv2
import joblib
import numpy as np
from sklearn.metrics import roc_auc_score

import bovw
from benchmarks.harness import table
from bovw._structure import walk
from bovw.encoding.base import Encoder
from bovw.encoding.novelty import image_cues
from bovw.features.appearance import appearance
from bovw.images.picture import Request, render

TECHNICAL = ["steel", "casting", "eurosat", "malaria", "tiles"]
PHOTOS = ["scene15", "flowers17"]
PRESETS = ["accurate", "fast", "dense"]
TRAINING, OWN, FOREIGN, BROKEN = 500, 300, 15, 10  # the most images that are drawn for each use


def measure(data: Path) -> str:
    """A Markdown table with a row for each preset and data set."""
    header = ["Preset", "Data", "AUROC", "AUROC, resized to match", "Own images `ok`"]
    header += ["Broken frames `ok`", "Their highest probability", "Cost of the status"]
    return table(header, [_row(data, p, name) for p in PRESETS for name in TECHNICAL + PHOTOS])


def _row(data: Path, preset: str, name: str) -> list[object]:
    model = bovw.make_model(preset).fit(*_draw(data / name / "train", TRAINING))
    own = _draw(data / name / "test", OWN)[0]
    others = [other for other in TECHNICAL + PHOTOS * (name in TECHNICAL) if other != name]
    foreign = [path for other in others for path in _draw(data / other / "test", FOREIGN)[0]]
    # At the size of the model's own images, so that size alone cannot give them away.
    pairs = zip(map(bovw.read_image, foreign), map(bovw.read_image, own), strict=False)
    resized = [cv2.resize(a, b.shape[1::-1], interpolation=cv2.INTER_AREA) for a, b in pairs]
    usual = bovw.predict(model, own)
    areas = [_auroc(usual, bovw.predict(model, images)) for images in (foreign, resized)]
    broken = bovw.predict(model, list(_broken_frames(own[:BROKEN])))
    return [
        f"`{preset}`",
        name,
        *(f"{area:.3f}" for area in areas),
        f"{np.mean([one.status == 'ok' for one in usual]):.1%}",
        f"{sum(one.status == 'ok' for one in broken)} of {len(broken)}",
        f"{max(one.probability for one in broken):.2f}",
        f"{_cost(model, own[:30]):.1%}",
    ]


def _draw(folder: Path, most: int) -> tuple[list[str], list[str]]:
    paths, labels = bovw.load_dataset(folder)
    drawn = np.random.default_rng(0).permutation(len(paths))[:most]
    return [paths[n] for n in drawn], [labels[n] for n in drawn]


def _auroc(usual: list[Any], strange: list[Any]) -> float:
    truth = [False] * len(usual) + [True] * len(strange)
    return float(roc_auc_score(truth, [one.novelty for one in usual + strange]))


def _broken_frames(paths: list[str]) -> Iterator[np.ndarray]:
    """Each image as noise, nearly black, washed out and heavily blurred."""
    rng = np.random.default_rng(0)
    for pixels in map(bovw.read_image, paths):
        yield rng.integers(0, 256, pixels.shape, np.uint8)
        yield rng.normal(0.04 * pixels, 1).clip(0, 255).astype(np.uint8)
        yield (235 + 0.08 * pixels).astype(np.uint8)
        yield cv2.GaussianBlur(pixels, (0, 0), max(4, max(pixels.shape) / 30))


def _cost(model: Any, paths: list[str]) -> float:
    """The processor time of the cues and their scoring, as a share of that of predicting."""
    encoders, seconds = [part for _, part in walk(model) if isinstance(part, Encoder)], 0.0
    for path in paths:
        pictures: dict[Any, Any] = {}  # appearance is measured once for each working size
        for encoder in encoders:
            picture = render(path, Request(encoder.vocabulary_.extractor.size_limit))
            features = encoder._describe(path)
            patches, began = encoder._assign(features), thread_time()
            if pictures.setdefault(picture.pixels.shape, picture) is picture:
                appearance(picture)
            image_cues(features, patches, encoder.vocabulary_)
            seconds += thread_time() - began
    novelty, began = model["encode"].novelty_, thread_time()
    novelty.score(np.zeros((len(paths), len(novelty.centre))))
    seconds += thread_time() - began
    with joblib.parallel_config(n_jobs=1):
        began = thread_time()
        bovw.predict(model, paths)
        return seconds / (thread_time() - began)
