"""Answering one query: score by words, set overlays aside, and verify the best by geometry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from bovw.features import Extractor
from bovw.images.formats import FilePath
from bovw.retrieval.contents import Contents
from bovw.retrieval.entries import Entry, Id, absolute
from bovw.retrieval.overlays import Candidate, find_overlay
from bovw.retrieval.regions import Region, crop
from bovw.retrieval.signatures import describe, encode_images, encode_query, frames_of, pack_patches
from bovw.retrieval.verification import (
    NO_GEOMETRY,
    Geometry,
    Outline,
    Pairs,
    pair_keypoints,
    verify,
)

# Overlays are sought this far past the last result, since true matches reveal none.
_EXTRA_CANDIDATES = 10
_FEWEST_CANDIDATES = 30


@dataclass(frozen=True)
class Match:
    """One result of `ImageIndex.search`.

    Attributes
    ----------
    id : str or int
        The id of the indexed image.
    score : float
        What results are ordered by: `similarity`, plus `inliers` if the match is verified.
    similarity : float
        From 0 to 1, by words alone. Another view of the same thing often scores under 0.05.
    verified : bool
        Whether enough keypoints agree on one geometry to call this the same thing.
    inliers : int
        How many keypoints agree.
    outline : four (x, y) pairs, or None unless verified
        Where the query's corners fall in this image's pixels, clockwise from its top left.
        They may lie outside the image.
    path : str or None
        The absolute path, if the image came from a file.

    Examples
    --------
    >>> from sklearn.datasets import load_sample_image
    >>> from bovw import ImageIndex
    >>> roof = load_sample_image("china.jpg")[100:260, 100:300]
    >>> [[match]] = ImageIndex().fit([roof]).search([roof])
    >>> match.id, match.verified, round(match.similarity, 2)
    (0, True, 1.0)
    """

    id: Id
    score: float
    similarity: float
    verified: bool
    inliers: int
    outline: Outline | None
    path: str | None


class _Comparison(NamedTuple):
    """A query against the indexed images, by their positions."""

    similarities: np.ndarray
    pairs: Callable[[int], Pairs]


@dataclass(frozen=True)
class Ranker:
    """One search, with all its settings. Later changes to the index do not reach it."""

    extractor: Extractor
    contents: Contents
    k: int
    region: Region | None
    exclude_self: bool
    scoring: str
    shortlist: int
    min_inliers: int
    n_jobs: int | None

    def rank(self, image: Any) -> list[Match]:
        """The best matches of one query."""
        part = image if self.region is None else crop(image, self.region, self.extractor.max_side)
        features = describe(self.extractor, part)
        patches, size = pack_patches(features), features.image_size
        excluded = self._find_itself(image, patches) if self.exclude_self else []
        comparison = self._compare(patches, excluded)
        overlay = find_overlay(frames_of(patches), size, self._candidates(comparison))
        if overlay.any():
            comparison = self._compare(patches[~overlay], excluded)
        return sorted(self._verified(comparison, size), key=lambda match: -match.score)[: self.k]

    def _compare(self, patches: np.ndarray, excluded: list[int]) -> _Comparison:
        signature, keypoints = encode_query(self.contents.quantiser, patches)
        similarities = self.contents.postings.scores(signature, self.scoring, self.n_jobs)
        similarities[excluded] = 0
        pairs = cache(lambda image: pair_keypoints(keypoints, self.contents.keypoints_of(image)))
        return _Comparison(similarities, pairs)

    def _candidates(self, comparison: _Comparison) -> list[Candidate]:
        count = max(_FEWEST_CANDIDATES, max(self.k, self.shortlist) + _EXTRA_CANDIDATES)
        entries, keypoints = self.contents.entries, self.contents.keypoints
        return [
            Candidate(comparison.pairs(image), entries[image].size, len(keypoints[image]))
            for image in best_of(comparison.similarities, count)
        ]

    def _verified(self, comparison: _Comparison, size: tuple[int, int]) -> list[Match]:
        matches = []
        for image in best_of(comparison.similarities, max(self.k, self.shortlist)):
            entry, geometry = self.contents.entries[image], NO_GEOMETRY
            if self.shortlist:
                geometry = verify(comparison.pairs(image), size, entry.size)
            matches.append(self._match(entry, float(comparison.similarities[image]), geometry))
        return matches

    def _match(self, entry: Entry, similarity: float, geometry: Geometry) -> Match:
        verified = bool(geometry.inliers >= self.min_inliers)
        score = similarity + verified * geometry.inliers
        outline = geometry.outline if verified else None
        return Match(entry.id, score, similarity, verified, geometry.inliers, outline, entry.path)

    def _find_itself(self, image: Any, patches: np.ndarray) -> list[int]:
        """A file is known by its path, so that its copies remain. An array has only its looks."""
        if isinstance(image, FilePath):
            return self.contents.positions_by_path.get(absolute(image), [])
        if self.region is not None:
            patches = pack_patches(describe(self.extractor, image))
        [(_, keypoints)] = encode_images(self.contents.quantiser, [patches])
        as_many = np.flatnonzero(np.diff(self.contents.keypoints.starts) == len(keypoints)).tolist()
        same = (i for i in as_many if np.array_equal(self.contents.keypoints_of(i), keypoints))
        return list(islice(same, 1))


def best_of(scores: np.ndarray, count: int) -> list[int]:
    """The positions of the `count` highest scores above 0, best first, ties in order."""
    cut = np.partition(scores, -count)[-count] if count < len(scores) else 0
    chosen = np.flatnonzero((scores >= cut) & (scores > 0))
    return chosen[np.argsort(-scores[chosen], kind="stable")[:count]].tolist()
