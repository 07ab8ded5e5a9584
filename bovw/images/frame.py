"""An image as it was stored, before its values become grey levels."""

from dataclasses import dataclass
from math import ceil, sqrt
from typing import Any, Literal

import numpy as np

from bovw._errors import UnreadableImageError

MAX_CHANNELS = 32


@dataclass(eq=False)
class Frame:
    """The samples of one image, and what its file says about them.

    Attributes
    ----------
    samples : array of shape (height, width, channels), of any real type
    alpha : "no", "maybe" or "yes"
        Whether the last channel is transparency. An array cannot say.
    white : float or None
        The value of white, if the file states it.
    no_data : float or None
        The value that marks a gap. NaN and infinity always do.
    mask : bool array or None
        True at further gaps. It has the shape of `samples`, or one channel.
    orientation : int
        EXIF's number for the turn that sets the image upright.
    size : (width, height) or None
        The size as stored, if `samples` were reduced while they were decoded.
    """

    samples: np.ndarray
    alpha: Literal["no", "maybe", "yes"] = "no"
    white: float | None = None
    no_data: float | None = None
    mask: np.ndarray | None = None
    orientation: int = 1
    size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if self.samples.ndim == 2:
            self.samples = self.samples[..., None]
        if self.samples.dtype.kind == "b":
            self.samples = np.where(self.samples, np.uint8(255), np.uint8(0))

    @property
    def n_channels(self) -> int:
        return self.samples.shape[2]

    @property
    def is_8_bit(self) -> bool:
        return self.samples.dtype == np.uint8 and self.white is None

    def gaps(self, where: Any) -> np.ndarray | None:
        """Which of `samples[where]` hold no measurement, or None if all do."""
        values, marks = self.samples[where], []
        if values.dtype.kind == "f":
            marks.append(~np.isfinite(values))
        if self.no_data is not None:
            with np.errstate(over="ignore"):  # a float64 marker in a float32 file
                marks.append(values == self.no_data)
        if self.mask is not None:
            marks.append(np.broadcast_to(self.mask, self.samples.shape)[where])
        gaps = np.logical_or.reduce(marks) if marks else None
        return gaps if gaps is not None and gaps.any() else None

    def grid(self, n_pixels: int) -> tuple[slice, slice]:
        """An index that picks about `n_pixels` pixels from all over the image."""
        step = ceil(sqrt(self.samples.shape[0] * self.samples.shape[1] / n_pixels))
        return np.s_[::step, ::step]


def array_frame(image: Any) -> Frame:
    """The frame of an array. The masked values of a masked array are gaps."""
    samples = np.asarray(image)
    _check_array(samples)
    mask = np.atleast_3d(np.ma.getmaskarray(image)) if np.ma.isMaskedArray(image) else None
    return Frame(samples, "maybe" if samples.shape[2:] in ((2,), (4,)) else "no", mask=mask)


def _check_array(samples: np.ndarray) -> None:
    shape = samples.shape
    if samples.dtype.kind not in "buif":
        raise UnreadableImageError(f"it holds {samples.dtype}, not pixels. Pass real numbers.")
    if samples.size == 0:
        raise UnreadableImageError("it has no pixels. Leave it out.")
    if len(shape) == 3 and shape[2] > 4 and shape[0] <= MAX_CHANNELS and shape[0] < min(shape[1:]):
        raise UnreadableImageError("its channels come first. Pass np.moveaxis(image, 0, -1).")
    if len(shape) not in (2, 3) or (len(shape) == 3 and shape[2] > MAX_CHANNELS):
        raise UnreadableImageError(
            "an image has the shape (height, width), or (height, width, channels) with at most "
            f"{MAX_CHANNELS} channels. Reshape it, or pick the channels to use."
        )
