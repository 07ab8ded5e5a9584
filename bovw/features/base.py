"""What an extractor is, and what it gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, sqrt
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags

from bovw._checks import check_count
from bovw._errors import BovwError
from bovw._runtime.threads import map_images
from bovw.features.appearance import appearance
from bovw.features.bands import describe_bands
from bovw.features.symmetry import ITSELF, Symmetry, move
from bovw.images import checked_images
from bovw.images.bands import is_multiband
from bovw.images.geometry import SizeLimit
from bovw.images.picture import Recipe, Request, recall, render

DESCRIPTOR_BUDGET = 2**30  # bytes of costly descriptors that are kept rather than computed again


@dataclass(frozen=True, eq=False)
class LocalFeatures:
    """The patches of one image.

    Attributes
    ----------
    descriptors : float32 array of shape (n, n_dims)
    positions : float32 array of shape (n, 2)
        Patch centres (x, y) in pixels of the upright image; (0, 0) is its top-left corner.
    sizes : float32 array of shape (n,)
        The side of the square that each descriptor covers, in the same pixels.
    angles : float32 array of shape (n,)
        Degrees, clockwise.
    image_size : (width, height)
    appearance : array or None
        The brightness, sharpness and so on of the whole picture. `Extractor.describe` sets it.

    Examples
    --------
    >>> one = LocalFeatures([[0.6, 0.8]], [[10, 5]], sizes=[8], angles=[0], image_size=(20, 10))
    >>> one.scaled_to((40, 20)).positions
    array([[20., 10.]], dtype=float32)
    """

    descriptors: np.ndarray
    positions: np.ndarray
    sizes: np.ndarray
    angles: np.ndarray
    image_size: tuple[int, int]
    appearance: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name in ("descriptors", "positions", "sizes", "angles"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), np.float32))
        n = len(self.descriptors)
        shapes = (self.positions.shape, self.sizes.shape, self.angles.shape)
        if self.descriptors.ndim != 2 or shapes != ((n, 2), (n,), (n,)):
            raise BovwError(
                "LocalFeatures needs descriptors (n, d), positions (n, 2), sizes (n,) and angles "
                f"(n,), but got the shapes {(self.descriptors.shape, *shapes)}."
            )

    @property
    def nbytes(self) -> int:
        return self.descriptors.nbytes

    def __len__(self) -> int:
        return len(self.descriptors)

    def __getitem__(self, which: np.ndarray | slice) -> "LocalFeatures":
        arrays = (self.descriptors, self.positions, self.sizes, self.angles)
        descriptors, positions, sizes, angles = (array[which] for array in arrays)
        return LocalFeatures(
            descriptors, positions, sizes, angles, self.image_size, self.appearance
        )

    def places(self, views: Sequence[Symmetry] = ITSELF) -> np.ndarray:
        """The positions as fractions of the image, in shape (2, n × views), patch by patch."""
        if not all(self.image_size):
            raise BovwError(
                "Bare descriptors have no positions, which pyramid_levels and position need. "
                "Pass each image as LocalFeatures, or leave those parameters at their defaults."
            )
        return move(self.positions, self.image_size, views)

    def scaled_to(self, image_size: tuple[int, int]) -> "LocalFeatures":
        """The same patches, measured in a copy of the image that has another size."""
        if image_size == self.image_size:
            return self
        factors = np.divide(image_size, self.image_size, dtype=np.float32)
        return replace(
            self,
            positions=self.positions * factors,
            sizes=self.sizes * factors.max(),
            image_size=image_size,
        )


class ImageTransformer(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer whose input is a sequence of images, not a matrix."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags


class Extractor(ImageTransformer, ABC):
    """The base of the extractors, which turn an image into `LocalFeatures` and learn nothing.

    To add one, store its parameters in `__init__` and write `extract`. An image of other channels
    than grey or RGB is passed to `extract` one channel at a time.

    Attributes
    ----------
    max_side, max_pixels : int or None
        An image with a longer side or a larger area is shrunk before `extract` sees it.
    costly : bool
        Whether descriptors are worth keeping in memory rather than computing twice.

    Examples
    --------
    >>> class Histogram(Extractor):
    ...     def extract(self, pixels):
    ...         height, width = pixels.shape[:2]
    ...         counts = np.histogram(pixels, bins=2, range=(0, 256))[0]
    ...         centre = width / 2, height / 2
    ...         return LocalFeatures([counts], [centre], [width], [0], (width, height))
    >>> Histogram().describe(np.eye(3)).descriptors
    array([[6., 3.]], dtype=float32)
    """

    max_side: int | None = 640
    max_pixels: int | None = None
    costly: ClassVar[bool] = False

    @property
    def size_limit(self) -> SizeLimit:
        return SizeLimit(self.max_side, self.max_pixels)

    @abstractmethod
    def extract(self, pixels: np.ndarray) -> LocalFeatures:
        """Describe uint8 pixels, (h, w) or RGB (h, w, 3). Called from several threads at once."""

    def is_blank(self, features: LocalFeatures) -> bool:
        """Whether these patches show nothing, so that the image counts as having no features."""
        return False

    def reorder(self, symmetry: Symmetry) -> np.ndarray:
        """The indices that make a descriptor into that of its mirrored or turned patch."""
        raise BovwError(
            f"mirror and rotate need an extractor with a method reorder, which {self!r} lacks. "
            "Augmented can train on mirrored and turned images with any extractor."
        )

    def permutation(self, symmetry: Symmetry, n_dims: int) -> np.ndarray:
        """`reorder` for descriptors of `n_dims` values. Those that bands add stay in place."""
        order = self.reorder(symmetry)
        return np.append(order, np.arange(len(order), n_dims))

    def check_parameters(self) -> None:
        """Raise if a parameter is invalid. Called once before a batch of images."""
        check_count("max_side", self.max_side, optional=True)
        check_count("max_pixels", self.max_pixels, optional=True)

    def describe(self, image: Any) -> LocalFeatures:
        """The features of one image. Features that are computed already pass through."""
        if isinstance(image, LocalFeatures):
            return image
        if self.costly and isinstance(image, Recipe):
            return image.recall(_Identity(clone(self)), lambda: self._describe(image))
        return self._describe(image)

    def _describe(self, image: Any) -> LocalFeatures:
        rendering = render(image, Request(self.size_limit, keep=not self.costly))
        pixels, size, _ = rendering
        found = (
            describe_bands(self.extract, pixels) if is_multiband(pixels) else self.extract(pixels)
        )
        # Measured once for all the extractors that share these pixels.
        holder = None if self.costly else image
        looks = recall(holder, (appearance, pixels.shape), lambda: appearance(rendering))
        found = found.scaled_to(size)
        arrays = found.descriptors, found.positions, found.sizes, found.angles
        return LocalFeatures(*arrays, size, looks)

    def same_as(self, other: object) -> bool:
        """Whether `other` is of this type and has these parameters."""
        if not isinstance(other, Extractor) or type(other) is not type(self):
            return False
        theirs = other.get_params()
        return all(_same(value, theirs.get(name)) for name, value in self.get_params().items())

    def fit(self, X: Any, y: Any = None) -> Self:
        self.check_parameters()
        return self

    def transform(self, X: Any) -> list[LocalFeatures]:
        """The features of each image, all held in memory."""
        self.check_parameters()
        return list(map_images(self.describe, checked_images(X)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


@dataclass(frozen=True, eq=False)
class _Identity:
    """An extractor as the key of its features in a cache."""

    extractor: Extractor

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.extractor.same_as(other.extractor)

    def __hash__(self) -> int:
        return hash(type(self.extractor))


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, BaseEstimator):  # its own parameters are listed beside it
        return type(ours) is type(theirs)
    return np.array_equal(ours, theirs)


def enlargement(size: tuple[int, int], min_size: int | None, limit: SizeLimit) -> float:
    """The factor that gives a small image `min_size`² pixels, as far as `limit` allows."""
    wanted = min(min_size or 0, sqrt(limit.max_pixels or inf)) / sqrt(size[0] * size[1])
    return max(1, min(wanted, (limit.max_side or inf) / max(size)))
