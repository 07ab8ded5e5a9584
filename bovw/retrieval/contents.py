"""All that an index holds.

`Contents` never change: adding or removing makes new ones. So a failure or Ctrl-C halfway leaves
the index as it was, and a search in another thread sees one consistent state.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from bovw.retrieval.entries import Entry
from bovw.retrieval.inverted import InvertedFile
from bovw.retrieval.layout import Runs, require
from bovw.retrieval.quantiser import Quantiser
from bovw.retrieval.signatures import (
    KEYPOINT,
    PATCH_HEAD_BYTES,
    Encoded,
    as_bytes,
)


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

    @cached_property
    def positions_by_path(self) -> dict[str | None, list[int]]:
        """One file may be held under several ids."""
        positions: dict[str | None, list[int]] = {}
        for position, entry in enumerate(self.entries):
            positions.setdefault(entry.path, []).append(position)
        return positions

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
