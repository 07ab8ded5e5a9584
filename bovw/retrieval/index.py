"""The searchable collection."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bovw._checks import check_choice, check_count
from bovw._errors import BovwError
from bovw._runtime.threads import map_images, serial_libraries
from bovw.features import SIFT, Extractor
from bovw.images import as_images, check_files
from bovw.images.formats import FilePath
from bovw.retrieval.contents import Builder, Contents, Pending
from bovw.retrieval.entries import Entry, Id, name_images, positions_of
from bovw.retrieval.inverted import SCORINGS
from bovw.retrieval.quantiser import MAX_WORDS
from bovw.retrieval.regions import Region, crop
from bovw.retrieval.signatures import encode, pack_patches
from bovw.retrieval.updates import Changes, compare
from bovw.retrieval.verification import NO_GEOMETRY, Geometry, Outline, verify


@dataclass(frozen=True)
class Match:
    """One result of a search.

    Attributes
    ----------
    id : str or int
    score : float
        What results are ordered by: `similarity`, plus `inliers` if the match is verified.
    similarity : float
        From 0 to 1, by words alone.
    verified : bool
        Whether enough keypoints agree on one geometry to call this the same thing.
    inliers : int
        How many do. 0 beyond the shortlist.
    outline : four (x, y) pairs, or None unless verified
        Where the query's corners fall in this image's pixels, clockwise from its top left.
    path : str or None
        The absolute path, if the image came from a file.
    """

    id: Id
    score: float
    similarity: float
    verified: bool
    inliers: int
    outline: Outline | None
    path: str | None


class ImageIndex(BaseEstimator):
    """Finds the images of a collection that show the same object or place as a query.

    Parameters
    ----------
    extractor : Extractor or None
        None means SIFT with a low contrast threshold, so that dark photos get keypoints too.
    n_words : int
        The most words to learn, up to 65,536. A small collection gets fewer, and more as it grows.
    scoring : "asmk" or "tfidf"
        The aggregated selective match kernel, or the cosine of TF-IDF rows.
    shortlist : int
        How many of the best-scoring images are verified; at least `k` are. 0 verifies none.
    min_inliers : int
        The keypoints that must agree for a match to be verified, and so to move up.
    random_state : int or None
    n_jobs : int or None
        Threads; None uses every core.
    verbose : bool
        Show progress bars.

    `scoring`, `shortlist` and `min_inliers` can be changed without fitting again.

    Examples
    --------
    >>> from sklearn.datasets import load_sample_images
    >>> temple, flower = load_sample_images().images
    >>> index = ImageIndex().fit([temple, flower], ids=["temple", "flower"])
    >>> [best] = index.search([temple[100:300, 50:350]], k=1)[0]
    >>> best.id, best.verified
    ('temple', True)
    """

    def __init__(
        self,
        extractor: Extractor | None = None,
        n_words: int = MAX_WORDS,
        *,
        scoring: str = "asmk",
        shortlist: int = 20,
        min_inliers: int = 10,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.extractor = extractor
        self.n_words = n_words
        self.scoring = scoring
        self.shortlist = shortlist
        self.min_inliers = min_inliers
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def ids_(self) -> list[Id]:
        """The ids of the indexed images, in the order in which they were added."""
        return [entry.id for entry in self.contents_.entries]

    @property
    def n_words_(self) -> int:
        """The present size of the vocabulary."""
        return self.contents_.quantiser.n_words

    def __len__(self) -> int:
        return len(self.contents_.entries) if hasattr(self, "contents_") else 0

    def fit(self, images: Any, y: None = None, *, ids: Iterable[Any] | None = None) -> Self:
        """Start afresh with `images`. See `add` for `ids`."""
        if y is not None:
            raise BovwError("An index takes no labels. To name the images, pass ids=[...].")
        self._change(None, [], as_images(images), ids)
        return self

    def add(self, images: Any, ids: Iterable[Any] | None = None) -> Self:
        """Take in more images. One whose id is in the index already replaces the old one.

        Without `ids`, a file's id is its path as given, and any other image gets a number: its
        position among all the images that were ever added.
        """
        self._change(getattr(self, "contents_", None), [], as_images(images), ids)
        return self

    def remove(self, ids: Iterable[Any]) -> Self:
        """Forget the images with these ids. If one is unknown, nothing is removed."""
        check_is_fitted(self)
        kept = np.ones(len(self.contents_.entries), bool)
        kept[positions_of(ids, self.contents_.entries)] = False
        self.contents_: Contents = self.contents_.changed(kept)
        return self

    def update(
        self,
        sources: FilePath | Iterable[FilePath],
        *,
        prune: bool = False,
        skip_unreadable: bool = False,
    ) -> Changes:
        """Take in the new and changed images of folders, files or manifests; drop deleted ones.

        A missing file whose disk or folder may only be away stays in the index, unless `prune`.
        """
        old = getattr(self, "contents_", None)
        changes, entries = compare(
            old.entries if old else [],
            [sources] if isinstance(sources, FilePath) else list(sources),
            prune=prune,
            skip_unreadable=skip_unreadable,
            n_jobs=self.n_jobs,
        )
        if old is None and not changes.added:
            raise BovwError(f"None of the images can be read. {min(changes.skipped.values())}")
        old = old and replace(old, entries=entries)
        if old and not (changes.added or changes.changed or changes.removed):
            self.contents_ = old
        else:
            self._change(old, changes.removed, changes.changed + changes.added, None)
        return changes

    def search(
        self, images: Any, k: int = 10, *, region: Region | None = None
    ) -> list[list[Match]]:
        """For each query, its `k` best matches: the verified ones first, then the most similar.

        Images with no similarity at all are left out. `region` is (left, top, right, bottom) in
        the pixels of each query, and limits it to that part.
        """
        return list(self.iter_search(images, k, region=region))

    def iter_search(
        self, images: Any, k: int = 10, *, region: Region | None = None
    ) -> Iterator[list[Match]]:
        """The results of `search`, each as soon as it is ready."""
        check_is_fitted(self)
        self._check_parameters()
        check_count("k", k)
        images = as_images(images)
        check_files(images)
        task = partial(self._search_one, self.contents_, k, region)
        if len(images) == 1:  # the threads are then free to share out its scoring
            with serial_libraries:
                return iter([task(images[0])])
        return map_images(task, images, self.n_jobs, "Searching" if self.verbose else None)

    def _search_one(
        self, contents: Contents, k: int, region: Region | None, image: Any
    ) -> list[Match]:
        if region is not None:
            image = crop(image, region, self.extractor_.max_side)
        features = self.extractor_.describe(image)
        signature, keypoints = encode(contents.quantiser, pack_patches(features), query=True)
        scores = contents.postings.scores(signature, self.scoring, self.n_jobs)
        matches = []
        for found in best_of(scores, max(k, self.shortlist)):
            entry, geometry = contents.entries[found], NO_GEOMETRY
            if self.shortlist:
                theirs = contents.keypoints_of(found)
                geometry = verify(keypoints, features.image_size, theirs, entry.size)
            matches.append(self._match(entry, float(scores[found]), geometry))
        return sorted(matches, key=lambda match: -match.score)[:k]

    def _match(self, entry: Entry, similarity: float, geometry: Geometry) -> Match:
        verified = bool(geometry.inliers >= self.min_inliers)
        score = similarity + verified * geometry.inliers
        outline = geometry.outline if verified else None
        return Match(entry.id, score, similarity, verified, geometry.inliers, outline, entry.path)

    def _change(
        self, old: Contents | None, removed: list[str], images: Sequence[Any], ids: Any
    ) -> None:
        self._check_parameters()
        check_files(images)
        extractor: Extractor = self.extractor_ if old else self._new_extractor()
        known, number = (old.entries, self.next_number_) if old else ([], 0)
        named = name_images(images, ids, known, number)
        replaced, gone = {entry.id for entry in named.values()}, set(removed)
        kept = np.array([e.id not in replaced and e.path not in gone for e in known], bool)
        rng = np.random.default_rng(self.random_state)
        builder = Builder(extractor, int(self.n_words), rng, self.n_jobs, self.verbose)
        contents = builder.extend(old, kept, [Pending(e, images[i]) for i, e in named.items()])
        numbers = [name + 1 for name in replaced if isinstance(name, int)]
        self.next_number_: int = max([number + len(images), *numbers])
        self.extractor_: Extractor = extractor
        self.contents_ = contents

    def _new_extractor(self) -> Extractor:
        if self.extractor is None:
            return SIFT(contrast_threshold=0.005, min_size=160)
        if not isinstance(self.extractor, Extractor):
            raise BovwError(f"extractor must be one such as SIFT(), not {self.extractor!r:.60}.")
        return clone(self.extractor).fit(None)

    def _check_parameters(self) -> None:
        check_count("n_words", self.n_words)
        if self.n_words > MAX_WORDS:
            raise BovwError(f"n_words can be at most {MAX_WORDS}, not {self.n_words}.")
        check_choice("scoring", self.scoring, SCORINGS)
        check_count("shortlist", self.shortlist, 0)
        check_count("min_inliers", self.min_inliers, 5)
        check_count("random_state", self.random_state, 0, optional=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags


def best_of(scores: np.ndarray, count: int) -> list[int]:
    """The positions of the `count` highest scores above 0, best first, ties in order."""
    cut = np.partition(scores, -count)[-count] if count < len(scores) else 0
    chosen = np.flatnonzero((scores >= cut) & (scores > 0))
    return chosen[np.argsort(-scores[chosen], kind="stable")[:count]].tolist()
