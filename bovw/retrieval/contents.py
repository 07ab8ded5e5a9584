"""All that an index holds, and how it grows.

`Contents` never change: adding or removing makes new ones. So a failure or Ctrl-C halfway leaves
the index as it was, and a search in another thread sees one consistent state.

A small collection supports only a small vocabulary. Until the vocabulary is large, the packed
descriptors are kept, and it is learned again from them each time the collection has doubled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from bovw._errors import BovwError
from bovw._runtime.threads import map_images
from bovw.features import Extractor
from bovw.retrieval.entries import Entry, stamped
from bovw.retrieval.inverted import InvertedFile
from bovw.retrieval.layout import Runs, require
from bovw.retrieval.quantiser import MAX_WORDS, Quantiser, learn_quantiser
from bovw.retrieval.signatures import (
    KEYPOINT,
    PATCH_HEAD_BYTES,
    Encoded,
    as_bytes,
    descriptors_of,
    encode,
    pack_patches,
)

_PATCHES_A_WORD = 20
_ENOUGH_WORDS = 2**14  # a vocabulary of this size is final
_READ_AHEAD = MAX_WORDS * _PATCHES_A_WORD  # patches that are held while the vocabulary is learned
_SAMPLE = 2**19  # of which it is learned from this many


@dataclass(frozen=True, eq=False)
class Contents:
    """Image i is `entries[i]`. `patches` is None once the vocabulary is final."""

    entries: Sequence[Entry]
    quantiser: Quantiser
    postings: InvertedFile
    keypoints: Runs
    patches: Runs | None

    def __post_init__(self) -> None:
        object.__setattr__(self, "entries", [Entry(*entry) for entry in self.entries])
        require(len(self.entries) == len(self.keypoints) == self.postings.n_images)
        require(self.postings.n_words == self.quantiser.n_words)
        if self.entries:
            require(self.keypoints.rows.shape[1] == KEYPOINT.itemsize)
        if self.entries and self.patches is not None:
            require(len(self.patches) == len(self.entries))
            require(self.patches.rows.shape[1] == PATCH_HEAD_BYTES + len(self.quantiser.mean))

    @classmethod
    def empty(cls, quantiser: Quantiser, *, final: bool) -> "Contents":
        postings = InvertedFile.empty(quantiser.n_words)
        return cls([], quantiser, postings, Runs.of([]), None if final else Runs.of([]))

    def keypoints_of(self, image: int) -> np.ndarray:
        return self.keypoints[image].ravel().view(KEYPOINT)

    def changed(
        self,
        kept: np.ndarray,
        added: Sequence[tuple[Entry, Encoded]] = (),
        patches: Sequence[np.ndarray] = (),
    ) -> "Contents":
        """The images where `kept` is true, and then those `added`."""
        return Contents(
            [*compress(self.entries, kept), *(entry for entry, _ in added)],
            self.quantiser,
            self.postings.changed(kept, [encoded.signature for _, encoded in added]),
            Runs.of(self.keypoints.pick(kept) + [as_bytes(new.keypoints) for _, new in added]),
            None if self.patches is None else Runs.of([*self.patches.pick(kept), *patches]),
        )


class Pending(NamedTuple):
    """An image on its way in, with its `patches` once it has been read."""

    entry: Entry
    image: Any
    patches: Any = None


@dataclass(frozen=True)
class Builder:
    extractor: Extractor
    max_words: int
    rng: np.random.Generator
    n_jobs: int | None
    verbose: bool

    def extend(self, old: Contents | None, kept: np.ndarray, new: list[Pending]) -> Contents:
        """The `kept` images of `old`, and the `new` ones. Each of those is read once."""
        if old is not None and old.patches is None:
            return self._take_in(old, kept, new)
        new = self._read_ahead(new)
        everything = _as_pending(old, kept) + new
        runs = [item.patches for item in everything if item.patches is not None]
        _check_widths(runs)
        n_words = min(self.max_words, max(1, sum(map(len, runs)) // _PATCHES_A_WORD))
        final = n_words >= min(self.max_words, _ENOUGH_WORDS)
        if old is not None and not final and n_words < 2 * old.quantiser.n_words:
            return self._take_in(old, kept, new)
        quantiser = learn_quantiser(self._sample(runs), n_words, self.rng, self.n_jobs)
        return self._take_in(Contents.empty(quantiser, final=final), np.zeros(0, bool), everything)

    def _read_ahead(self, items: list[Pending]) -> list[Pending]:
        """Read as many as memory allows, in random order so that they stand for all."""
        items, room = list(items), _READ_AHEAD
        order = self.rng.permutation(len(items)).tolist()
        read = self._map(
            partial(_read, self.extractor), [items[i] for i in order], "Reading images"
        )
        for count, item in enumerate(read):
            items[order[count]] = item
            if (room := room - len(item.patches)) <= 0:
                break
        return items

    def _sample(self, runs: list[np.ndarray]) -> np.ndarray:
        patches = np.concatenate(runs)
        if not len(patches):
            raise BovwError(
                f"{type(self.extractor).__name__} found no features in any of these "
                f"{len(runs)} images. Search needs images with some detail or texture."
            )
        patches = patches[self.rng.permutation(len(patches))[:_SAMPLE]]
        return descriptors_of(patches)

    def _take_in(self, base: Contents, kept: np.ndarray, items: list[Pending]) -> Contents:
        task = partial(_encode, self.extractor, base.quantiser)
        added = list(self._map(task, items, "Indexing images"))
        return base.changed(kept, added, [item.patches for item in items])

    def _map(self, task: Any, items: list[Pending], caption: str) -> Any:
        return map_images(task, items, self.n_jobs, caption if self.verbose and items else None)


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
    entry = stamped(item.entry)
    features = extractor.describe(item.image)
    width, height = map(int, features.image_size)
    return Pending(entry._replace(size=(width, height)), None, pack_patches(features))


def _encode(extractor: Extractor, quantiser: Quantiser, item: Pending) -> tuple[Entry, Encoded]:
    item = _read(extractor, item)
    return item.entry, encode(quantiser, item.patches)
