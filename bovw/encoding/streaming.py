"""Streaming images into rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from bovw._runtime.threads import runs_locally
from bovw.encoding.fading import fade_length, trust_by_novelty
from bovw.encoding.novelty import learn_novelty
from bovw.features import ImageReader
from bovw.features.appearance import split_thumbnails
from bovw.features.novelty import Novelty, novelty_of
from bovw.features.signature import signatures
from bovw.images import ImageCache, cached, checked_images

Encoded = tuple[np.ndarray, np.ndarray]  # a row and its `image_cues`, or arrays of both

_KEPT_BYTES = 2**28  # of the sampled images' pixels, which then need not be decoded again


class Evidence(NamedTuple):
    """How the patches of an image add up to `coefficients @ row`."""

    positions: np.ndarray  # (n, 2), as in LocalFeatures
    sizes: np.ndarray  # (n,)
    words: np.ndarray  # (n,): the word that carries most of each patch
    shares: np.ndarray  # (n,): they sum to the score
    word_shares: np.ndarray  # (n_words,): so do these


class StreamingEncoder(ImageReader, ABC):
    """Takes each image from file to row inside one worker, so that descriptors never pile up."""

    verbose: bool
    fade_unfamiliar: bool
    vocabulary_: Any
    novelty_: Novelty | None
    signatures_: np.ndarray | None
    __metadata_request__transform: ClassVar = {
        "return_novelty": UNUSED,
        "return_signatures": UNUSED,
    }

    @abstractmethod
    def evidence(self, image: Any, coefficients: np.ndarray) -> Evidence:
        """Split the score `coefficients @ transform([image])[0]` between patches and words."""

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _width(self) -> int: ...

    @abstractmethod
    def _row_maker(self) -> Callable[[Any], Encoded]:
        """A picklable function from one image to its row and its cues of novelty."""

    def transform(
        self, X: Any, *, return_novelty: bool = False, return_signatures: bool = False
    ) -> Any:
        """A float32 array with one row for each of the images `X`.

        With `return_novelty`, also each image's novelty, which is above 1 if it is unlike the
        training images. That is None unless `fit_transform` has seen them, as in a `Pipeline`.
        With `return_signatures`, also each image's perceptual hash, as in `signatures_`.
        """
        check_is_fitted(self)
        rows, lines = self._transform(checked_images(X))
        thumbnails, cues = split_thumbnails(lines)
        novelty = novelty_of(self, cues)
        if self.fade_unfamiliar and novelty is not None:
            for index in np.flatnonzero(novelty > 1):
                self._fade(rows[index], trust_by_novelty(novelty[index]))
        extras = [novelty] if return_novelty else []
        extras += [signatures(thumbnails)] if return_signatures else []
        return (rows, *extras) if extras else rows

    def _remember(self, rows: np.ndarray, lines: np.ndarray, groups: Any) -> None:
        """Learn what the training images were like, and how to know their copies."""
        thumbnails, cues = split_thumbnails(lines)
        vocabularies = getattr(self.vocabulary_, "members", [self.vocabulary_])
        self.novelty_ = learn_novelty(cues, rows, [one.n_words for one in vocabularies], groups)
        self.signatures_ = signatures(thumbnails)

    @contextmanager
    def _training_images(self, X: Any) -> Iterator[Sequence[Any]]:
        """Begin a fit. What is read from the images inside the block is kept for one more use."""
        self._check_parameters()
        images, self.novelty_, self.signatures_ = checked_images(X), None, None
        self._learn_intensity(images)
        cache = ImageCache(self._cache_bytes())
        yield [self.prepare(image) for image in (cache.wrap(images) if runs_locally() else images)]
        cache.close()

    def _fade(self, row: np.ndarray, trust: float) -> None:
        fade_length(row, trust)

    def _cache_bytes(self) -> int:
        return _KEPT_BYTES

    def _transform(
        self, images: Sequence[Any], known: Mapping[int, Encoded] | None = None
    ) -> Encoded:
        """The rows of the images and their cues of novelty. Some may be `known`, by position."""
        known = known or {}
        rows, cues = np.empty((len(images), self._width()), np.float32), {}
        rest = [position for position in range(len(images)) if position not in known]
        unread = [images[position] for position in rest] if known else images
        encoded = self._read(self._row_maker(), unread, self._caption("Encoding images"))
        for position, (row, own) in chain(known.items(), zip(rest, encoded, strict=True)):
            rows[position], cues[position] = row, own
        return rows, np.array([cues[position] for position in range(len(images))])

    def _caption(self, text: str) -> str | None:
        return text if self.verbose else None


def each_row(makers: Sequence[Callable[[Any], Encoded]], image: Any) -> list[Encoded]:
    """What several encoders make of one image, which is read only once."""
    image = cached(image)
    return [make(image) for make in makers]
