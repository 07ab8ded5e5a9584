"""The presets and the pretrained networks on each data set. Nothing here is timed."""

from pathlib import Path
from statistics import mean

from benchmarks.contest import NETWORKS, accuracy, accuracy_if_quick, title
from benchmarks.harness import percent, table

TECHNICAL = ["steel", "casting", "eurosat", "malaria", "tiles"]
PHOTOS = ["caltech101", "flowers17", "cifar10"]
CONTENDERS = ["dense knn", "dense nb", "fast", "accurate", *NETWORKS]


def measure(data: Path) -> str:
    technical = [_technical(name, data) for name in CONTENDERS]
    photos = [_photos(name, data) for name in CONTENDERS]
    header = ["Technical images", *TECHNICAL, "Mean"]
    return f"{table(header, technical)}\n\n{table(['Photos', *PHOTOS], photos)}"


def _technical(name: str, data: Path) -> list[str]:
    scores = [accuracy(name, data / folder) for folder in TECHNICAL]
    return [title(name), *map(percent, [*scores, mean(scores)])]


def _photos(name: str, data: Path) -> list[str]:
    return [title(name), *(percent(accuracy_if_quick(name, data / folder)) for folder in PHOTOS)]
