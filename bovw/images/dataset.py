"""Listing a data set."""

from pathlib import Path
from typing import Any


def load_dataset(path: Any, *, min_classes: int = 2) -> tuple[list[str], list[str]]:
    paths = find_images([path])
    return paths, [Path(image).relative_to(path).parts[0] for image in paths]


def find_images(sources: Any) -> list[str]:
    found = (sorted(p.rglob("*.*")) if p.is_dir() else [p] for p in map(Path, sources))
    return [str(path) for paths in found for path in paths]
