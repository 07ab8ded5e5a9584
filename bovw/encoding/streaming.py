"""Streaming images into rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from bovw._runtime.threads import runs_locally
from bovw.encoding.novelty import fade, learn_novelty
from bovw.features import ImageReader
from bovw.features.novelty import Novelty, novelty_of
from bovw.images import ImageCache, checked_images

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
    __metadata_request__transform: ClassVar = {"return_novelty": UNUSED}

    @abstractmethod
    def evidence(self, image: Any, coefficients: np.ndarray) -> Evidence:
        """Split the score `coefficients @ transform([image])[0]` between patches and words."""

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _fit(self, images: Sequence[Any]) -> Self: ...

    @abstractmethod
    def _width(self) -> int: ...

    @abstractmethod
    def _row_maker(self) -> Callable[[Any], tuple[np.ndarray, np.ndarray]]:
        """A picklable function from one image to its row and its cues of novelty."""

    def transform(self, X: Any, *, return_novelty: bool = False) -> Any:
        """A float32 array with one row for each of the images `X`.

        With `return_novelty`, also each image's novelty, which is above 1 if it is unlike the
        training images. That is None unless `fit_transform` has seen them, as in a `Pipeline`.
        """
        check_is_fitted(self)
        rows, cues = self._transform(checked_images(X))
        novelty = novelty_of(self, cues)
        if self.fade_unfamiliar and novelty is not None:
            fade(rows, novelty)
        return (rows, novelty) if return_novelty else rows

    def _learn_novelty(self, rows: np.ndarray, cues: np.ndarray) -> None:
        vocabularies = getattr(self.vocabulary_, "members", [self.vocabulary_])
        self.novelty_ = learn_novelty(cues, rows, [one.n_words for one in vocabularies])

    def _fit_keeping(self, X: Any) -> Sequence[Any]:
        """Fit, and return the images in a form that does not repeat the work done on them."""
        self._check_parameters()
        images = checked_images(X)
        self._learn_intensity(images)
        cache = ImageCache(self._cache_bytes())
        images = cache.wrap(images) if runs_locally() else images
        images = [self.prepare(image) for image in images]
        self._fit(images)
        cache.close()  # from now on each image is read only once more
        return images

    def _cache_bytes(self) -> int:
        return _KEPT_BYTES

    def _transform(self, images: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the images, and their cues of novelty."""
        rows, cues = np.empty((len(images), self._width()), np.float32), []
        encoded = self._read(self._row_maker(), images, self._caption("Encoding images"))
        for index, (row, own) in enumerate(encoded):
            rows[index] = row
            cues.append(own)
        return rows, np.array(cues)

    def _caption(self, text: str) -> str | None:
        return text if self.verbose else None
