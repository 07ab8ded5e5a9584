"""From what a user may pass as an operation (a name, an instance or a function) to `Operation`s."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bovw._checks import check_choice
from bovw._errors import BovwError, UnreadableImageError
from bovw.images.bands import is_multiband
from bovw.images.frame import array_frame
from bovw.images.intensity import Intensity
from bovw.images.operations import (
    ColorJitter,
    Flip,
    Operation,
    QuarterTurn,
    RandomCrop,
    Rotate,
    ZoomIn,
)

OPERATIONS: dict[str, Operation] = {
    "flip": Flip(),
    "vflip": Flip(vertical=True),
    "turn": QuarterTurn(),
    "zoom": ZoomIn(),
    "rotate": Rotate(),
    "crop": RandomCrop(),
    "jitter": ColorJitter(),
}


def as_operations(operations: Any) -> list[Operation]:
    """Checked operations from names, `Operation`s and functions, or from text such as "a,b"."""
    if isinstance(operations, str):
        operations = [name.strip() for name in operations.split(",")]
    elif not isinstance(operations, Iterable):
        operations = [] if operations is None else [operations]
    return [_as_operation(item) for item in operations]


def _as_operation(item: Any) -> Operation:
    if isinstance(item, type):
        raise BovwError(f"An operation must be an instance: write {item.__name__}().")
    if isinstance(item, Operation):
        item.check_parameters()
        return item
    if not callable(item):
        check_choice("An operation that is no function", item, OPERATIONS)
        return OPERATIONS[item]
    return _Custom(item)


class _Custom(Operation):
    """A user's function, which may work in place and return any array that is an image."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        extra = {"rng": rng} if "rng" in _parameters(self.function) else {}
        result = self.function(pixels.copy(), **extra)
        try:
            return np.ascontiguousarray(_as_levels(result, pixels))
        except UnreadableImageError as error:
            raise BovwError(f"The operation {self.function!r} returned no image: {error}") from None

    def apply(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self(pixels, rng)  # the function sees all bands at once


def _as_levels(result: Any, pixels: np.ndarray) -> np.ndarray:
    """What a function made of `pixels`, as uint8. A picture that it dimmed must stay dim."""
    frame = array_frame(result)
    if is_multiband(pixels):
        frame.alpha = "no"
    if frame.samples.dtype.kind == "f" and (highest := frame.samples.max()) < 2 * 255:
        frame.white = 1 if highest <= 1.5 else 255
    return Intensity().levels(frame)


def _parameters(function: Callable[..., Any]) -> Iterable[str]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # compiled functions, such as OpenCV's, have no signature
        return ()
