"""The searchable collection."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bovw._checks import check_choice, check_count
from bovw._errors import BovwError
from bovw._runtime.threads import map_images, serial_libraries
from bovw._saved import Saved
from bovw.features import SIFT, Extractor
from bovw.images import as_images, check_files
from bovw.images.formats import FilePath
from bovw.retrieval.builder import Builder, Pending
from bovw.retrieval.contents import Contents
from bovw.retrieval.entries import Id, name_images, positions_of
from bovw.retrieval.inverted import SCORINGS
from bovw.retrieval.layout import require
from bovw.retrieval.quantiser import MAX_WORDS
from bovw.retrieval.ranking import Match, Ranker
from bovw.retrieval.regions import Region
from bovw.retrieval.relocation import relocated
from bovw.retrieval.updates import Changes, compare


class ImageIndex(BaseEstimator):
    """Finds the images of a collection that show the same object or place as a query.

    Images are ranked by the visual words that they share with the query, and the best are then
    verified by geometry. Any thread may search or change an index; changes take turns, and one
    that fails leaves the index as it was.

    Parameters
    ----------
    extractor : Extractor or None, default=None
        None means `SIFT(contrast_threshold=0.005, min_size=160, max_zoom=2)`. The low threshold
        finds keypoints in dark photos too.
    n_words : int, default=65536
        The most words to learn, up to 65,536. A small collection gets fewer, and more as it grows.
    scoring : {"asmk", "tfidf"}, default="asmk"
        The aggregated selective match kernel [2]_, or the cosine of TF-IDF rows [1]_, which is
        quicker and less accurate. This and the next two can be changed without fitting again.
    shortlist : int, default=20
        How many of the most similar images are verified; at least `k` are. 0 verifies none.
    min_inliers : int, default=10
        How many keypoints must agree for a match to be verified, and so to move up.
    random_state : int or None, default=0
        The seed for learning the vocabulary.
    n_jobs : int or None, default=None
        The number of threads. None uses every core.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    ids_ : list of str or int
        The ids of the indexed images, in the order in which they were added.
    n_words_ : int
        The present size of the vocabulary.
    extractor_ : Extractor
        The extractor in use.
    folder_ : str or None
        Only after `bovw.load`: the folder that the file was saved in, if it says.

    References
    ----------
    .. [1] Sivic and Zisserman, "Video Google: a text retrieval approach to object matching in
       videos", ICCV 2003.
    .. [2] Tolias, Avrithis and Jégou, "To aggregate or not to aggregate: selective match kernels
       for image search", ICCV 2013.

    Examples
    --------
    >>> from sklearn.datasets import load_sample_images
    >>> temple, flower = load_sample_images().images
    >>> index = ImageIndex().fit([temple, flower], ids=["temple", "flower"])
    >>> [best] = index.search([temple[100:300, 50:350]], k=1)[0]
    >>> best.id, best.verified
    ('temple', True)
    """

    saved = Saved(learned=("extractor_", "contents_", "next_number_"), optional=("folder_",))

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
        """Start afresh with `images`. The arguments are those of `add`."""
        if y is not None:
            raise BovwError("An index takes no labels. To name the images, pass ids=[...].")
        with self._lock:
            self._change(None, [], as_images(images), ids)
        return self

    def add(self, images: Any, ids: Iterable[Any] | None = None) -> Self:
        """Take in more images. One whose id is in the index already replaces the old one.

        Parameters
        ----------
        images : sequence of paths, arrays or Pillow images
        ids : sequence of str or int, optional
            By default, a file's id is its path as given, and any other image gets a number: its
            position among all the images that were ever added.
        """
        with self._lock:
            self._change(getattr(self, "contents_", None), [], as_images(images), ids)
        return self

    def remove(self, ids: Iterable[Any]) -> Self:
        """Forget the images with these ids. If one is unknown, nothing is removed."""
        check_is_fitted(self)
        with self._lock:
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
        """Take in new and changed files, and drop deleted ones.

        Parameters
        ----------
        sources : path or iterable of paths
            Folders, image files or label files.
        prune : bool, default=False
            Also drop a missing file whose disk or folder may only be away.
        skip_unreadable : bool, default=False
            Leave out a file that cannot be read, rather than raise.

        Returns
        -------
        Changes
        """
        with self._lock:
            old = getattr(self, "contents_", None)
            changes, entries = compare(
                old.entries if old else [],
                [sources] if isinstance(sources, FilePath) else list(sources),
                prune=prune,
                skip_unreadable=skip_unreadable,
                n_jobs=self.n_jobs,
            )
            old = old and replace(old, entries=entries)
            if old and not (changes.added or changes.changed or changes.removed):
                self.contents_ = old
            else:
                paths = changes.changed + changes.added
                changes.skip(self._change(old, changes.removed, paths, None, skip_unreadable))
        return changes

    def search(
        self, images: Any, k: int = 10, *, region: Region | None = None, exclude_self: bool = False
    ) -> list[list[Match]]:
        """Find the best matches of each query.

        Parameters
        ----------
        images : sequence of paths, arrays or Pillow images
        k : int, default=10
            The most matches for each query.
        region : (left, top, right, bottom), optional
            Search for this part of each query, in its pixels.
        exclude_self : bool, default=False
            Leave a query that is in the index out of its own results. Its copies remain.

        Returns
        -------
        list of lists of Match
            The verified matches come first, then the most similar. Images with no similarity at
            all are left out.
        """
        return list(self.iter_search(images, k, region=region, exclude_self=exclude_self))

    def iter_search(
        self, images: Any, k: int = 10, *, region: Region | None = None, exclude_self: bool = False
    ) -> Iterator[list[Match]]:
        """The results of `search`, each as soon as it is ready."""
        check_is_fitted(self)
        self._check_parameters()
        check_count("k", k)
        images = as_images(images)
        check_files(images)
        settings = self.scoring, self.shortlist, self.min_inliers, self.n_jobs
        ranker = Ranker(self.extractor_, self.contents_, k, region, exclude_self, *settings)
        if len(images) == 1:  # the threads are then free to share out its scoring
            with serial_libraries:
                return iter([ranker.rank(images[0])])
        return map_images(ranker.rank, images, self.n_jobs, "Searching" if self.verbose else None)

    def check_saved(self) -> None:
        """Called by `bovw.load`. The contents check themselves when they are built."""
        require(isinstance(self.extractor_, Extractor) and isinstance(self.contents_, Contents))
        require(isinstance(self.next_number_, int))

    def before_saving(self, folder: str) -> Self:
        """What `bovw.save` writes to a file in `folder`: a copy that knows where it is."""
        with self._lock:
            index = copy(self)
        if hasattr(index, "contents_"):
            has_files = any(entry.path for entry in index.contents_.entries)
            index.folder_ = folder if has_files else None
        return index

    def after_loading(self, folder: str) -> None:
        """Called by `bovw.load`, to follow photos that came to `folder` with the index."""
        self.folder_: str | None = getattr(self, "folder_", None)
        if self.folder_ != folder:
            entries = relocated(self.contents_.entries, self.folder_, folder)
            self.contents_ = replace(self.contents_, entries=entries)

    @property
    def _lock(self) -> Any:
        # Made on first use, since a scikit-learn constructor only stores its parameters.
        return self.__dict__.setdefault("_mutex", threading.RLock())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_mutex"}

    def _change(
        self,
        old: Contents | None,
        removed: list[str],
        images: Sequence[Any],
        ids: Any,
        skip_unreadable: bool = False,
    ) -> dict[str, str]:
        """Replace the contents. Gives the error message of each file that was skipped."""
        self._check_parameters()
        if not skip_unreadable:
            check_files(images)
        extractor: Extractor = self.extractor_ if old else self._new_extractor()
        known, number = (old.entries, self.next_number_) if old else ([], 0)
        named = name_images(images, ids, known, number)
        replaced, gone = {entry.id for entry in named.values()}, set(removed)
        kept = np.array([e.id not in replaced and e.path not in gone for e in known], bool)
        rng = np.random.default_rng(self.random_state)
        builder = Builder(
            extractor, int(self.n_words), rng, self.n_jobs, self.verbose, skip_unreadable
        )
        contents = builder.extend(old, kept, [Pending(e, images[i]) for i, e in named.items()])
        numbers = [name + 1 for name in replaced if isinstance(name, int)]
        self.next_number_: int = max([number + len(images), *numbers])
        self.extractor_: Extractor = extractor
        self.contents_ = contents
        return builder.skipped

    def _new_extractor(self) -> Extractor:
        if self.extractor is None:
            return SIFT(contrast_threshold=0.005, min_size=160, max_zoom=2)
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
