"""The inverted file: for each word, the images that hold it.

With idf(w) = log((n_images + 1) / n_images with w), and sums over the words that both share:

    tfidf   Σ idf² · count_query · count_image
    asmk    Σ idf · max(0, 1 − hamming(code_query, code_image) / 64)³

Each is divided by the root of both images' scores against themselves. The second is the binary
aggregated selective match kernel of Tolias, Avrithis and Jégou (ICCV 2013).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bovw._runtime.kernels import kernel
from bovw._runtime.simd import hamming
from bovw._runtime.threads import map_blocks
from bovw.retrieval.layout import check_array, check_starts, require, starts_of
from bovw.retrieval.quantiser import CODE_BITS
from bovw.retrieval.signatures import Signature

SCORINGS = ("asmk", "tfidf")

_SELECTIVITY = (np.maximum(1 - 2 * np.arange(CODE_BITS + 1) / CODE_BITS, 0) ** 3).astype(np.float32)
_POSTINGS_PER_TASK = 2**21
_CODE = np.dtype("V16")  # one item, which NumPy moves much faster than a row of two


@dataclass(frozen=True, eq=False)
class InvertedFile:
    """The postings of word w are the rows `starts[w]` up to `starts[w + 1]` of the other arrays."""

    n_images: int
    starts: np.ndarray
    images: np.ndarray
    counts: np.ndarray
    codes: np.ndarray
    _norm_cache: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        check_array(self.images, np.uint32, None)
        check_array(self.counts, np.uint16, len(self.images))
        check_array(self.codes, np.uint64, len(self.images), 2)
        check_starts(self.starts, len(self.images))
        require(isinstance(self.n_images, int))
        require(not len(self.images) or int(self.images.max()) < self.n_images)

    @classmethod
    def empty(cls, n_words: int) -> "InvertedFile":
        return cls(0, np.zeros(n_words + 1, np.int64), *_blank_postings(0))

    @property
    def n_words(self) -> int:
        return len(self.starts) - 1

    def changed(self, kept: np.ndarray, added: Sequence[Signature]) -> "InvertedFile":
        """The images where `kept` is true and then those `added`, numbered from 0 again."""
        n_kept = int(kept.sum())
        numbers = np.where(kept, np.cumsum(kept) - 1, -1)
        lengths = _count_kept(self.starts, self.images, numbers)
        for signature in added:
            lengths[signature.words] += 1
        starts = starts_of(lengths)
        images, counts, codes = new = _blank_postings(starts[-1])
        ends = _copy_kept(self.starts, (self.images, self.counts, self.codes), numbers, starts, new)
        for number, signature in enumerate(added, n_kept):
            rows = ends[signature.words]
            images[rows], counts[rows] = number, signature.counts
            codes.view(_CODE)[rows, 0] = signature.codes.view(_CODE)[:, 0]
            ends[signature.words] += 1
        return InvertedFile(n_kept + len(added), starts, images, counts, codes)

    def scores(self, query: Signature, scoring: str, n_jobs: int | None = None) -> np.ndarray:
        """The similarity of `query` to each image, from 0 to 1."""
        by_codes = scoring == "asmk"
        idf = self._idf[query.words]
        weights = idf if by_codes else idf**2 * query.counts
        own_score = (weights * (query.counts > 0 if by_codes else query.counts)).sum()
        if not own_score:
            return np.zeros(self.n_images, np.float32)
        spans = np.column_stack([self.starts[:-1][query.words], self.starts[1:][query.words]])
        postings = self.images, self.counts, self.codes

        def add_up(part: slice) -> np.ndarray:
            sums = np.zeros(self.n_images, np.float32)
            _add_votes(postings, spans[part], query.codes[part], weights[part], by_codes, sums)
            return sums

        n_tasks = 1 + int(np.diff(spans).sum()) // _POSTINGS_PER_TASK
        sums = sum(map_blocks(add_up, len(spans), -(-len(spans) // n_tasks), n_jobs))
        return np.minimum(
            sums * self._inverse_norms(scoring) / np.sqrt(own_score), 1, dtype=np.float32
        )

    @cached_property
    def _idf(self) -> np.ndarray:
        return np.log((self.n_images + 1) / np.maximum(np.diff(self.starts), 1)).astype(np.float32)

    def _inverse_norms(self, scoring: str) -> np.ndarray:
        """One over the root of each image's score against itself."""
        if scoring not in self._norm_cache:
            own = np.zeros(self.n_images)
            _add_self_scores(
                self.starts, self.images, self.counts, self._idf, scoring == "asmk", own
            )
            self._norm_cache[scoring] = (1 / np.sqrt(np.where(own > 0, own, 1))).astype(np.float32)
        return self._norm_cache[scoring]


_Postings = tuple[np.ndarray, np.ndarray, np.ndarray]


def _blank_postings(length: int) -> _Postings:
    return (
        np.empty(length, np.uint32),
        np.empty(length, np.uint16),
        np.empty((length, 2), np.uint64),
    )


@kernel
def _add_votes(
    postings: _Postings,
    spans: np.ndarray,
    query_codes: np.ndarray,
    weights: np.ndarray,
    by_codes: bool,
    sums: np.ndarray,
) -> None:
    for w in range(len(spans)):
        start, stop, weight = spans[w, 0], spans[w, 1], weights[w]
        images, counts, codes = (
            postings[0][start:stop],
            postings[1][start:stop],
            postings[2][start:],
        )
        low, high = query_codes[w, 0], query_codes[w, 1]
        if by_codes:
            for p in range(len(images)):
                distance = hamming(codes[p, 0], low) + hamming(codes[p, 1], high)
                sums[images[p]] += weight * _SELECTIVITY[distance]
        elif weight:
            for p in range(len(images)):
                sums[images[p]] += weight * np.float32(counts[p])


@kernel
def _add_self_scores(
    starts: np.ndarray,
    images: np.ndarray,
    counts: np.ndarray,
    idf: np.ndarray,
    by_codes: bool,
    sums: np.ndarray,
) -> None:
    for word in range(len(idf)):
        for p in range(starts[word], starts[word + 1]):
            sums[images[p]] += idf[word] if by_codes else (idf[word] * counts[p]) ** 2


@kernel
def _count_kept(starts: np.ndarray, images: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    lengths = np.zeros(len(starts) - 1, np.int64)
    for word in range(len(lengths)):
        for p in range(starts[word], starts[word + 1]):
            lengths[word] += numbers[images[p]] >= 0
    return lengths


@kernel
def _copy_kept(
    starts: np.ndarray, old: _Postings, numbers: np.ndarray, new_starts: np.ndarray, new: _Postings
) -> np.ndarray:
    """Copy the postings of images with a new number. Gives the next free row of each word."""
    ends = np.zeros(len(starts) - 1, np.int64)
    for word in range(len(ends)):
        row = new_starts[word]
        for p in range(starts[word], starts[word + 1]):
            if numbers[old[0][p]] >= 0:
                new[0][row], new[1][row] = numbers[old[0][p]], old[1][p]
                new[2][row, 0], new[2][row, 1] = old[2][p, 0], old[2][p, 1]
                row += 1
        ends[word] = row
    return ends
