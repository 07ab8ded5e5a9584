"""Changes to a picture that keep its label."""

from abc import ABC, abstractmethod
from math import ceil
from typing import Any, ClassVar

import cv2
import numpy as np
from sklearn.base import BaseEstimator

from bovw._checks import check_choice, check_count, check_range
from bovw._errors import BovwError
from bovw.images.bands import band_by_band

__all__ = ["ColorJitter", "Flip", "Operation", "QuarterTurn", "RandomCrop", "Rotate", "ZoomIn"]

_WIDEST = 3  # an image up to this many times as long as wide is cropped with no loss of detail

# Black corners, or the blur of linear sampling, would be features of their own.
WARPING: dict[str, Any] = {"flags": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REFLECT}


class Operation(BaseEstimator, ABC):
    """Maps uint8 pixels, (h, w) or RGB (h, w, 3), to new ones. It must not change its input.

    A change that involves no chance sets `n_versions`: how many pictures repeating it should give,
    the unchanged one included. Views take those in turn, so that none is wasted on a duplicate.

    Examples
    --------
    >>> class Invert(Operation):
    ...     n_versions = 2
    ...
    ...     def __call__(self, pixels, rng):
    ...         return 255 - pixels
    >>> Invert().apply(np.zeros((1, 2), np.uint8), np.random.default_rng(0)).tolist()
    [[255, 255]]
    """

    n_versions: ClassVar[int | None] = None

    @abstractmethod
    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The changed picture. Called from several threads at once."""

    def apply(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Change pixels of any number of channels. All bands meet the same random choices."""
        state = rng.bit_generator.state

        def change(picture: np.ndarray) -> np.ndarray:
            rng.bit_generator.state = state
            return self(picture, rng)

        return band_by_band(change, pixels)

    def check_parameters(self) -> None:
        """Raise if a parameter is invalid."""

    def source_side(self, max_side: int | None) -> int | None:
        """The longer side at which to read an image whose result is shrunk to `max_side`."""
        return max_side


class Flip(Operation):
    """Mirror the picture.

    Parameters
    ----------
    vertical : bool
        Top to bottom, and not left to right.

    Examples
    --------
    >>> Flip()(np.uint8([[1, 2, 3]]), np.random.default_rng(0)).tolist()
    [[3, 2, 1]]
    """

    n_versions = 2

    def __init__(self, vertical: bool = False) -> None:
        self.vertical = vertical

    def check_parameters(self) -> None:
        check_choice("vertical", self.vertical, [False, True])

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return cv2.flip(pixels, 0 if self.vertical else 1)


class QuarterTurn(Operation):
    """Turn clockwise by 90 degrees, which needs no resampling.

    Examples
    --------
    >>> QuarterTurn()(np.uint8([[1, 2]]), np.random.default_rng(0)).tolist()
    [[1], [2]]
    """

    n_versions = 4

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE)


class Rotate(Operation):
    """Turn either way by a random angle. The corners show the mirrored picture.

    Parameters
    ----------
    degrees : (low, high)
        The range of the angle, within 0 to 180.

    Examples
    --------
    >>> Rotate(degrees=(180, 180))(np.uint8([[1, 2, 3]]), np.random.default_rng(0)).tolist()
    [[3, 2, 1]]
    """

    def __init__(self, degrees: tuple[float, float] = (0, 180)) -> None:
        self.degrees = degrees

    def check_parameters(self) -> None:
        _check_span("degrees", self.degrees, 0, 180)

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = pixels.shape[:2]
        angle = random_sign(rng) * rng.uniform(*self.degrees)
        matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, 1)
        return cv2.warpAffine(pixels, matrix, (width, height), **WARPING)


class RandomCrop(Operation):
    """Rescale so that the shorter side is drawn from a range, then cut out a random window.

    Parameters
    ----------
    shorter_side : (low, high)
        In pixels if there is a `size`, otherwise in multiples of the image's own shorter side.
    size : int or None
        The side of a square window. None means a window of the image's own size and shape.

    Examples
    --------
    >>> resnet = RandomCrop(shorter_side=(256, 480), size=224)
    >>> resnet(np.zeros((300, 500), np.uint8), np.random.default_rng(0)).shape
    (224, 224)
    """

    def __init__(
        self, shorter_side: tuple[float, float] = (1.0, 1.3), size: int | None = None
    ) -> None:
        self.shorter_side = shorter_side
        self.size = size

    def check_parameters(self) -> None:
        check_count("size", self.size, optional=True)
        if self.size is None:
            _check_span("Without a size, shorter_side", self.shorter_side, 1, 16)
        else:
            name = f"With size={self.size}, shorter_side"
            _check_span(name, self.shorter_side, self.size, 16 * self.size)

    def source_side(self, max_side: int | None) -> int | None:
        largest = self.shorter_side[1]
        return ceil(largest * _WIDEST) if self.size else max_side and ceil(max_side * largest)

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._cut(pixels, rng.uniform(*self.shorter_side), *rng.random(2))

    def _cut(self, pixels: np.ndarray, shorter_side: float, x: float, y: float) -> np.ndarray:
        """Cutting comes before rescaling, so that only the window is resampled."""
        height, width = pixels.shape[:2]
        size = (self.size, self.size) if self.size else (width, height)
        zoom = shorter_side / min(width, height) if self.size else shorter_side
        columns, rows = (max(1, round(side / zoom)) for side in size)
        left, top = round(x * (width - columns)), round(y * (height - rows))
        return resize(pixels[top : top + rows, left : left + columns], size)


class FixedCrop(RandomCrop):
    """One window: (`x`, `y`) runs from (0, 0), the top left, to (1, 1), the bottom right."""

    def __init__(self, scale: float, size: int | None, x: float, y: float) -> None:
        super().__init__((scale, scale), size)
        self.scale, self.x, self.y = scale, x, y

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._cut(pixels, self.scale, self.x, self.y)


class ZoomIn(Operation):
    """Enlarge the middle of the picture, so that patches see finer detail.

    Parameters
    ----------
    factor : float from 1 to 16

    Examples
    --------
    >>> framed = np.pad(np.uint8([[9, 9], [9, 9]]), 1)
    >>> int(ZoomIn(factor=2)(framed, np.random.default_rng(0)).min())
    9
    """

    n_versions = 2

    def __init__(self, factor: float = 1.3) -> None:
        self.factor = factor

    def check_parameters(self) -> None:
        check_range("factor", self.factor, 1, 16)

    def source_side(self, max_side: int | None) -> int | None:
        return max_side and ceil(max_side * self.factor)

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return FixedCrop(self.factor, None, 0.5, 0.5)(pixels, rng)


class ColorJitter(Operation):
    """Change the colours at random. Grey pictures and bands change only in lightness.

    Parameters
    ----------
    hue : float
        The largest shift, in degrees.
    saturation, lightness : float from 0 to 1
        Each is scaled by up to 1 ± this.

    Examples
    --------
    >>> ColorJitter(lightness=0)(np.uint8([[100]]), np.random.default_rng(0)).tolist()
    [[100]]
    """

    def __init__(self, hue: float = 8.0, saturation: float = 0.2, lightness: float = 0.2) -> None:
        self.hue = hue
        self.saturation = saturation
        self.lightness = lightness

    def check_parameters(self) -> None:
        check_range("hue", self.hue, 0, 180)
        check_range("saturation", self.saturation, 0, 1)
        check_range("lightness", self.lightness, 0, 1)

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        limits = np.array([self.hue, self.lightness, self.saturation], float)
        hue, lightness, saturation = rng.uniform(-limits, limits).tolist()
        if pixels.ndim == 2:
            return cv2.convertScaleAbs(pixels, alpha=1 + lightness)
        h, light, s = cv2.split(cv2.cvtColor(pixels / np.float32(255), cv2.COLOR_RGB2HLS))
        h += hue
        h += np.float32(360) * (h < 0)  # OpenCV wraps only those past 360
        changed = [h, np.minimum(light * (1 + lightness), 1), np.minimum(s * (1 + saturation), 1)]
        return cv2.convertScaleAbs(cv2.cvtColor(cv2.merge(changed), cv2.COLOR_HLS2RGB), alpha=255)


def _check_span(name: str, span: Any, low: float, high: float) -> None:
    if np.shape(span) != (2,):
        raise BovwError(f"{name} must be a pair (low, high), not {span!r}.")
    check_range(name, span[0], low, high)
    check_range(name, span[1], span[0], high)


def random_sign(rng: np.random.Generator) -> int:
    return 1 if rng.random() < 0.5 else -1


def resize(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Averaging shrinks without aliasing. Cubic enlarging blurs least, which SIFT would notice."""
    method = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(pixels, size, interpolation=method)
