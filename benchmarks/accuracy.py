"""The presets and the pretrained networks on each data set. Nothing here is timed."""

from pathlib import Path

import numpy as np

from benchmarks.contest import DINO, NETWORKS, accuracy, title
from benchmarks.harness import table

TECHNICAL = ["steel", "casting", "eurosat", "malaria", "tiles"]
PHOTOS = ["caltech101", "flowers17", "cifar10"]
CONTENDERS = ["dense knn", "dense nb", "fast", "accurate", *NETWORKS]


def measure(data: Path) -> str:
    technical = {name: [accuracy(name, data / each) for each in TECHNICAL] for name in CONTENDERS}
    # DINOv2 would take longer over the photos than everything else in this section together.
    others = [name for name in CONTENDERS if name != DINO]
    photos = {name: [accuracy(name, data / each) for each in PHOTOS] for name in others}
    with_mean = {name: [*scores, np.mean(scores)] for name, scores in technical.items()}
    return "\n\n".join(
        [
            _table(["Technical images", *TECHNICAL, "Mean"], with_mean),
            _table(["Photos", *PHOTOS], photos),
        ]
    )


def _table(header: list[str], scores: dict[str, list[float]]) -> str:
    return table(
        header, ([title(name), *map("{:.1%}".format, row)] for name, row in scores.items())
    )
