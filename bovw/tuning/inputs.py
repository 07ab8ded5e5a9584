"""What a search shares across folds. It depends on one image alone, so nothing can leak."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import joblib
from sklearn.pipeline import Pipeline

from bovw._errors import BovwError, UnreadableImageError
from bovw._runtime.threads import runs_locally
from bovw.encoding.base import Encoder
from bovw.features import Extractor, ImageTransformer
from bovw.images import as_images, check_files
from bovw.images.formats import FilePath
from bovw.images.kept import Budget, Kept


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

    def __init__(self, given: Any, budget: int, caption: str | None) -> None:
        self.given, self.budget, self.caption = given, budget, caption
        self.source, self.prepared, self.seconds = AS_GIVEN, given, 0.0

    def prepare(self, source: Source) -> None:
        self.source, self.prepared, self.seconds = source, self.given, 0.0  # frees the last ones
        if source == AS_GIVEN:
            return
        images, began = as_images(self.given), perf_counter()
        check_files(images)
        if source.extractor is None:
            budget = Budget(self.budget)
            self.prepared = [Kept(x, budget) if isinstance(x, FilePath) else x for x in images]
            return
        try:
            self.prepared = source.extractor.remember(images, self.budget, caption=self.caption)
        except UnreadableImageError:
            raise
        except BovwError:  # this extractor's candidates will fail, and the others may not
            return
        self.seconds = (perf_counter() - began) / len(images)
