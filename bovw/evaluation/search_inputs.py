"""What a search shares across folds. It depends on one image alone, so nothing can leak."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import joblib
from sklearn.pipeline import Pipeline

from bovw._errors import BovwError, UnreadableImageError
from bovw._threads import runs_locally
from bovw.encoding.base import Encoder
from bovw.features import Extractor, ImageTransformer
from bovw.images import Picture, Recipe, as_images, check_files, load_picture
from bovw.images.formats import FilePath


@dataclass(frozen=True)
class Source:
    """What may stand in for a model's images: one extractor's features, pixels, or nothing."""

    key: str
    extractor: Extractor | None = field(default=None, compare=False)


AS_GIVEN, DECODED = Source("as given"), Source("decoded")


def source_of(model: Pipeline) -> Source:
    readers = list(_readers(model))
    if not (readers and runs_locally() and all(isinstance(r, ImageTransformer) for r in readers)):
        return AS_GIVEN
    with suppress(Exception):  # a bad parameter is reported by the fit, under error_score
        first, *others = map(_extractor_of, readers)
        if first is not None and first.costly and all(map(first.same_as, others)):
            first.check_parameters()
            return Source(str(joblib.hash(first)), first)
    return DECODED


def _extractor_of(reader: Any) -> Extractor | None:
    """The extractor whose features this step accepts in place of images, if there is one."""
    if isinstance(reader, Encoder):
        return reader.resolved_extractor()
    return reader if isinstance(reader, Extractor) else None


def _readers(step: Any) -> Iterator[Any]:
    """The steps that are handed the images."""
    if type(step) is Pipeline:
        yield from _readers(step[0])
    elif hasattr(step, "transformer_list"):
        for _, member in step.transformer_list:
            if member != "drop":
                yield from _readers(member)
    else:
        yield step


class Inputs:
    """The images as `given`, and as `prepared` for one source at a time, in `seconds` each."""

    def __init__(self, given: Any, budget: int, label: str | None) -> None:
        self.given, self.budget, self.label = given, budget, label
        self.source, self.prepared, self.seconds = AS_GIVEN, given, 0.0

    def prepare(self, source: Source) -> None:
        self.source, self.prepared, self.seconds = source, self.given, 0.0  # frees the last ones
        if source == AS_GIVEN:
            return
        images, began = as_images(self.given), perf_counter()
        check_files(images)
        if source.extractor is None:
            budget = _Budget(self.budget)
            self.prepared = [_File(x, budget) if isinstance(x, FilePath) else x for x in images]
            return
        try:
            self.prepared = source.extractor.remember(images, self.budget, label=self.label)
        except UnreadableImageError:
            raise
        except BovwError:  # this extractor's candidates will fail, and the others may not
            return
        self.seconds = (perf_counter() - began) / len(images)


class _Budget:
    def __init__(self, size: int) -> None:
        self._left, self._lock = size, threading.Lock()

    def spend(self, size: int) -> bool:
        with self._lock:
            self._left -= size
            return self._left >= 0


class _File(Recipe):
    """An image that decodes its file once for each size, while the budget lasts."""

    def __init__(self, path: FilePath, budget: _Budget) -> None:
        self._path, self._budget = path, budget
        self._pictures: dict[int | None, Picture] = {}

    def render(self, max_side: int | None = None) -> Picture:
        if max_side in self._pictures:
            return self._pictures[max_side]
        picture = load_picture(self._path, max_side)
        if self._budget.spend(picture.pixels.nbytes):
            self._pictures[max_side] = picture
        return picture

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (os.fsdecode(self._path),)  # another process is sent the path, not the pixels
