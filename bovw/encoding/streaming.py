"""Streaming images into rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bovw._runtime.threads import map_images, runs_locally
from bovw.features import ImageTransformer
from bovw.images import checked_images
from bovw.images.kept import Budget, keep, release_unread

_KEPT_BYTES = 2**28  # of the sampled images' pixels, which then need not be decoded again


class Evidence(NamedTuple):
    """How the patches of an image add up to `coefficients @ row`."""

    positions: np.ndarray  # (n, 2), as in LocalFeatures
    sizes: np.ndarray  # (n,)
    words: np.ndarray  # (n,): the word that carries most of each patch
    shares: np.ndarray  # (n,): they sum to the score
    word_shares: np.ndarray  # (n_words,): so do these


class StreamingEncoder(ImageTransformer, ABC):
    """Takes each image from file to row inside one worker, so that descriptors never pile up."""

    n_jobs: int | None
    verbose: bool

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
    def _row_maker(self) -> Callable[[Any], np.ndarray]:
        """A picklable function from one image to its row."""

    def transform(self, X: Any) -> np.ndarray:
        """A float32 array with one row for each of the images `X`."""
        check_is_fitted(self)
        return self._transform(checked_images(X))

    def _fit_keeping(self, X: Any) -> Sequence[Any]:
        """Fit, and return the images in a form that does not repeat the work done on them."""
        self._check_parameters()
        images = checked_images(X)
        if runs_locally():
            images = self._keep(images)
        self._fit(images)
        return release_unread(images)

    def _keep(self, images: Sequence[Any]) -> Sequence[Any]:
        budget = Budget(_KEPT_BYTES)
        return [keep(image, budget) for image in images]

    def _transform(self, images: Sequence[Any]) -> np.ndarray:
        rows = np.empty((len(images), self._width()), np.float32)
        caption = self._caption("Encoding images")
        for index, row in enumerate(map_images(self._row_maker(), images, self.n_jobs, caption)):
            rows[index] = row
        return rows

    def _caption(self, text: str) -> str | None:
        return text if self.verbose else None
