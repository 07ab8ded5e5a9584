"""The changes that a model's robustness is measured under.

Amounts are relative to the picture and no random draw depends on its size, so that models which
read an image at different sizes meet the same change. What a change uncovers is filled with the
mirrored picture. `DISTORTIONS` has the class and the four amounts of each.
"""

from collections.abc import Callable
from math import ceil, sqrt
from typing import NamedTuple

import cv2
import numpy as np

from bovw.images.operations import WARPING, FixedCrop, Operation, Rotate, random_sign, resize

_CAMERA_DISTANCE = 2.0  # in longer sides of the picture
_WARP_KNOTS = 5
_SHAPES = 400


class _ByAmount(Operation):
    def __init__(self, amount: float) -> None:
        self.amount = amount


class Tilt(_ByAmount):
    """See the picture as a poster, turned `amount` degrees about an upright or a level axis."""

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = pixels.shape[:2]
        angle, axis = np.radians(random_sign(rng) * self.amount), rng.integers(2)
        view, centre = np.eye(3), np.eye(3)
        view[axis, axis] = np.cos(angle)
        view[2, axis] = np.sin(angle) / (_CAMERA_DISTANCE * max(width, height))
        centre[:2, 2] = (width - 1) / 2, (height - 1) / 2
        matrix = centre @ view @ np.linalg.inv(centre)
        return cv2.warpPerspective(pixels, matrix, (width, height), **WARPING)


class Zoom(_ByAmount):
    """Enlarge or shrink about the centre by the factor `amount`, within the same frame."""

    def source_side(self, max_side: int | None) -> int | None:
        return max_side and ceil(max_side * self.amount)

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if random_sign(rng) > 0:
            return FixedCrop(self.amount, None, 0.5, 0.5)(pixels, rng)
        height, width = pixels.shape[:2]
        columns, rows = ceil(width / self.amount), ceil(height / self.amount)
        top, left = (height - rows) // 2, (width - columns) // 2
        margins = top, height - rows - top, left, width - columns - left
        return cv2.copyMakeBorder(resize(pixels, (columns, rows)), *margins, cv2.BORDER_REFLECT)


class SideLight(_ByAmount):
    """Brighten or darken more and more across the picture, by the factor `amount` at most."""

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = pixels.shape[:2]
        gain, direction = float(self.amount) ** random_sign(rng), rng.uniform(0, 2 * np.pi)
        x, y = np.cos(direction), np.sin(direction)
        across = np.linspace(0, x, width, dtype=np.float32) - np.float32(min(x, 0))
        down = np.linspace(0, y, height, dtype=np.float32) - np.float32(min(y, 0))
        base = float(gain ** (1 / (abs(x) + abs(y))))
        light = np.outer(base**down, base**across)
        return cv2.convertScaleAbs(pixels * (light[..., None] if pixels.ndim == 3 else light))


class Warp(_ByAmount):
    """Bend smoothly, moving points by about the share `amount` of the shorter side."""

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = pixels.shape[:2]
        knots = rng.normal(0, self.amount / sqrt(2), (2, _WARP_KNOTS, _WARP_KNOTS))
        knots = (knots * min(width, height)).astype(np.float32)
        x, y = (cv2.resize(part, (width, height), interpolation=cv2.INTER_CUBIC) for part in knots)
        x += np.arange(width, dtype=np.float32)
        y += np.arange(height, dtype=np.float32)[:, None]
        return cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


class Occlude(_ByAmount):
    """Hide the share `amount` of the picture behind one box of a random grey."""

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        hidden = pixels.copy()
        hidden[_box(pixels, self.amount, *rng.random(2))] = rng.integers(256)
        return hidden


class Clutter(_ByAmount):
    """Replace a margin, the share `amount` of the picture, with overlapping discs and boxes."""

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = pixels.shape[:2]
        centres = (rng.random((_SHAPES, 2)) * (width, height)).astype(int).tolist()
        radii = (np.geomspace(0.15, 0.015, _SHAPES) * sqrt(width * height)).astype(int).tolist()
        colours = rng.integers(256, size=(_SHAPES, 3)).tolist()
        canvas = np.full_like(pixels, 128)
        for n, ((x, y), r, colour) in enumerate(zip(centres, radii, colours, strict=True)):
            if n % 2:
                cv2.circle(canvas, (x, y), r, colour, cv2.FILLED)
            else:
                cv2.rectangle(canvas, (x - r, y - r), (x + r, y + r), colour, cv2.FILLED)
        kept = _box(pixels, 1 - self.amount, 0.5, 0.5)
        canvas[kept] = pixels[kept]
        return canvas


def _box(pixels: np.ndarray, share: float, x: float, y: float) -> tuple[slice, slice]:
    height, width = pixels.shape[:2]
    rows, columns = round(height * sqrt(share)), round(width * sqrt(share))
    top, left = round(y * (height - rows)), round(x * (width - columns))
    return slice(top, top + rows), slice(left, left + columns)


class Distortion(NamedTuple):
    operation: Callable[[float], Operation]  # takes an amount
    amounts: tuple[float, ...]  # at rising severity
    amount_format: str


DISTORTIONS = {
    "viewpoint": Distortion(Tilt, (15, 30, 45, 60), "{}°"),
    "rotation": Distortion(lambda degrees: Rotate((degrees, degrees)), (10, 20, 45, 90), "{}°"),
    "scale": Distortion(Zoom, (1.25, 1.5, 2, 3), "×{}"),
    "illumination": Distortion(SideLight, (2, 4, 8, 16), "×{}"),
    "deformation": Distortion(Warp, (0.01, 0.02, 0.04, 0.08), "{:.0%}"),
    "occlusion": Distortion(Occlude, (0.1, 0.2, 0.35, 0.5), "{:.0%}"),
    "clutter": Distortion(Clutter, (0.1, 0.2, 0.35, 0.5), "{:.0%}"),
}
