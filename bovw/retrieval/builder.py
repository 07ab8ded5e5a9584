"""Reading new images into an index.

A small collection supports only a small vocabulary. Until the vocabulary is large, the packed
descriptors are kept, and it is learned again from them each time the collection has doubled.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, compress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bovw._errors import BovwError, UnreadableImageError
from bovw._runtime.progress import track
from bovw._runtime.threads import map_images
from bovw.features import Extractor
from bovw.features.binary import check_unpacked
from bovw.retrieval.contents import Contents
from bovw.retrieval.entries import Entry, stamped
from bovw.retrieval.quantiser import MAX_WORDS, Quantiser, learn_quantiser
from bovw.retrieval.signatures import (
    PATCH_HEAD_BYTES,
    Encoded,
    describe,
    descriptors_of,
    encode_images,
    pack_patches,
)

T = TypeVar("T")

_PATCHES_PER_WORD = 20
_ENOUGH_WORDS = 2**14  # a vocabulary of this size is final
_READ_AHEAD = MAX_WORDS * _PATCHES_PER_WORD  # patches held while the vocabulary is learned
_SAMPLE = 2**19  # of which it is learned from this many
_PATCHES_PER_BATCH, _LARGEST_BATCH = 4096, 64  # small images are encoded several at a time


class Pending(NamedTuple):
    """An image on its way in, with its `patches` once it has been read, or else its `fault`."""

    entry: Entry
    image: Any
    patches: Any = None
    fault: str | None = None


@dataclass(frozen=True)
class Builder:
    """Reads new images into `Contents`, and learns the vocabulary when that is due.

    With `skip_unreadable`, `skipped` collects the error message of each file that is left out.
    """

    extractor: Extractor
    max_words: int
    rng: np.random.Generator
    n_jobs: int | None
    verbose: bool
    skip_unreadable: bool = False
    skipped: dict[str, str] = field(default_factory=dict, init=False)

    def extend(self, old: Contents | None, kept: np.ndarray, new: list[Pending]) -> Contents:
        """The `kept` images of `old`, and the `new` ones. Each of those is read once."""
        if old is not None and old.patches is None:
            return self._insert(old, kept, new)
        new = self._read_ahead(new)
        if old is None and not new:
            raise BovwError(f"None of the images can be read. {min(self.skipped.values())}")
        everything = _as_pending(old, kept) + new
        runs = [item.patches for item in everything if item.patches is not None]
        _check_widths(runs)
        n_words = min(self.max_words, max(1, sum(map(len, runs)) // _PATCHES_PER_WORD))
        final = n_words >= min(self.max_words, _ENOUGH_WORDS)
        if old is not None and not final and n_words < 2 * old.quantiser.n_words:
            return self._insert(old, kept, new)
        quantiser = learn_quantiser(self._sample(runs), n_words, self.rng, self.n_jobs)
        return self._insert(Contents.empty(quantiser, final=final), np.zeros(0, bool), everything)

    def _read_ahead(self, items: list[Pending]) -> list[Pending]:
        """Read as many as memory allows, in random order so that they stand for all."""
        items, room = list(items), _READ_AHEAD
        order = self.rng.permutation(len(items)).tolist()
        shuffled = [items[i] for i in order]
        read = map_images(partial(_read, self.extractor), shuffled, self.n_jobs)
        read = self._track(read, len(items), "Reading images")
        for count, item in enumerate(read):
            items[order[count]] = item
            if self._accept(item) and (room := room - len(item.patches)) <= 0:
                break
        return [item for item in items if not item.fault]

    def _accept(self, item: Pending) -> bool:
        """Whether the image could be read. If not, it is noted as skipped, or that is an error."""
        if item.fault and not self.skip_unreadable:
            raise UnreadableImageError(item.fault)
        if item.fault:
            self.skipped[str(item.entry.path)] = item.fault
        return not item.fault

    def _sample(self, runs: list[np.ndarray]) -> np.ndarray:
        patches = np.concatenate(runs)
        if not len(patches):
            raise BovwError(
                f"{type(self.extractor).__name__} found no features in any of these "
                f"{len(runs)} images. Search needs images with some detail or texture."
            )
        patches = patches[self.rng.permutation(len(patches))[:_SAMPLE]]
        return descriptors_of(patches)

    def _insert(self, base: Contents, kept: np.ndarray, items: list[Pending]) -> Contents:
        task = partial(_encode, self.extractor, base.quantiser)
        size = _batch_size(base, items)
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        encoded = chain.from_iterable(map_images(task, batches, self.n_jobs))
        results = self._track(encoded, len(items), "Indexing images")
        added = [(item.entry, new) for item, new in results if self._accept(item) and new]
        return base.changed(kept, added, [item.patches for item in items])

    def _track(self, results: Iterator[T], total: int, caption: str) -> Iterator[T]:
        return track(results, total, caption if self.verbose and total else None)


def _batch_size(base: Contents, items: list[Pending]) -> int:
    """Judged by the images that have been read so far."""
    lengths = [len(item.patches) for item in items if item.patches is not None]
    patches_per_image = np.mean(lengths or np.diff(base.keypoints.starts).tolist() or [np.inf])
    return int(np.clip(_PATCHES_PER_BATCH / (patches_per_image + 1), 1, _LARGEST_BATCH))


def _as_pending(contents: Contents | None, kept: np.ndarray) -> list[Pending]:
    if contents is None or contents.patches is None:
        return []
    held = zip(compress(contents.entries, kept), contents.patches.pick(kept), strict=True)
    return [Pending(entry, None, patches) for entry, patches in held]


def _check_widths(runs: list[np.ndarray]) -> None:
    if len(lengths := {run.shape[1] - PATCH_HEAD_BYTES for run in runs}) > 1:
        raise BovwError(f"Descriptors must have one length, but these have {sorted(lengths)}.")


def _read(extractor: Extractor, item: Pending) -> Pending:
    if item.patches is not None:
        return item
    try:
        entry = stamped(item.entry)
        features = describe(extractor, item.image)
    except UnreadableImageError as error:
        return Pending(item.entry, None, fault=str(error))
    check_unpacked(features.descriptors)
    width, height = map(int, features.image_size)
    return Pending(entry._replace(size=(width, height)), None, pack_patches(features))


def _encode(
    extractor: Extractor, quantiser: Quantiser, batch: list[Pending]
) -> list[tuple[Pending, Encoded | None]]:
    """Each item, without its patches so that they can be freed, and its encoding if it was read."""
    batch = [_read(extractor, item) for item in batch]
    readable = [item.patches for item in batch if not item.fault]
    encoded = iter(encode_images(quantiser, readable) if readable else [])
    return [(item._replace(patches=None), None if item.fault else next(encoded)) for item in batch]
