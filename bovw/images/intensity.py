"""From stored values to 8-bit levels, by a mapping that all frames of a data set share."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bovw._errors import BovwError, ChannelError, UnreadableImageError
from bovw.images.alpha import has_transparency, on_white, opacity
from bovw.images.frame import Frame
from bovw.images.gaps import fill_gaps
from bovw.images.ranges import Range, format_1_range, own_range, to_levels, without_outliers

GREY_OR_RGB = (1, 3)

_PIXELS_SAMPLED = 2**16
_PIXELS_CHECKED = 2**12
_MARGIN = 0.1  # of the range: new frames may well pass the training frames by a little
_CLIPPED_SHARE = 0.05  # of a channel's pixels


@dataclass(frozen=True)
class Intensity:
    """Which channels of an image a model reads, and which values are black and white in each.

    A fitted encoder holds one as `intensity_`. With no arguments it is the rule of `read_image`,
    which takes any channels and judges each image alone. 8-bit values are never changed.

    A frame is outside the ranges if over 5% of a channel lies well beyond them, or if the whole
    frame falls within one level. A model from a file of format 1 keeps the top 8 of 10, 12, 14 or
    16 bits, as it did in training.

    Attributes
    ----------
    channels : tuple of int, or None
        The channels that are used, counted from 0. None means all.
    n_channels : tuple of int
        The numbers of channels that an image may have. Empty means any.
    ranges : tuple of (black, white)
        One for each channel that is used, or one for all. Empty means that none was learned.
    knows_8_bit : bool
        Whether 8-bit pictures are on the same scale as the training images.
    format_1 : bool
        Whether the model comes from a file of format 1, which was fitted on whole bit depths.

    Examples
    --------
    >>> from bovw.images import learn_intensity
    >>> learn_intensity([np.uint16([[30000, 30100]]), np.uint16([[30050, 30400]])]).ranges
    ((30000.0, 30400.0),)
    """

    channels: tuple[int, ...] | None = None
    n_channels: tuple[int, ...] = ()
    ranges: tuple[Range, ...] = ()
    knows_8_bit: bool = True
    format_1: bool = False

    def __post_init__(self) -> None:
        if not all(-np.inf < black < white < np.inf for black, white in self.ranges):
            raise BovwError(f"Each range must rise from black to white, not {self.ranges}.")

    @property
    def n_bands(self) -> int | None:
        """How many channels the pixels have, or None if they are grey or RGB."""
        count = len(self.channels) if self.channels else min(self.n_channels, default=1)
        return None if count in GREY_OR_RGB else count

    def levels(self, frame: Frame) -> np.ndarray:
        """uint8 pixels, (h, w) or (h, w, c). Those that are such already are not copied."""
        if self._is_plain(frame):
            return frame.samples[..., 0] if frame.n_channels == 1 else frame.samples
        bands, has_alpha = self.select(frame)
        alpha = opacity(frame) if has_alpha else None
        if frame.is_8_bit and frame.no_data is None and frame.mask is None:
            pixels = frame.samples.take(bands, axis=2)
        else:
            pixels = _convert(frame, bands, self._ranges(frame, bands, alpha))
        if alpha is not None:
            pixels = on_white(pixels, alpha)
        return pixels[..., 0] if len(bands) == 1 else pixels

    def select(self, frame: Frame) -> tuple[list[int], bool]:
        """The channels of `frame` to use, and whether its last is transparency."""
        count = frame.n_channels
        has_alpha = (
            frame.alpha != "no"
            and self.channels is None
            and count not in self.n_channels
            and (self.format_1 or has_transparency(frame))
        )
        count -= has_alpha or (self.format_1 and count == 4)  # format 1 dropped a fourth band
        is_picture = frame.is_8_bit and {count, *self.n_channels} <= {*GREY_OR_RGB}
        if self.n_channels and count not in self.n_channels and not is_picture:
            raise self._mismatch(count, may_have_alpha=frame.alpha == "maybe")
        if self.channels is None:
            return list(range(count)), has_alpha
        if count == 1 and 3 in self.n_channels:  # grey among colour photos
            return [0] * len(self.channels), False
        if max(self.channels) >= count:
            raise ChannelError(
                f"it has {_spelled(count)}, so there is no channel {max(self.channels)}. "
                "Channels are counted from 0."
            )
        return list(self.channels), False

    def excludes(self, frame: Frame) -> bool:
        """Whether the ranges would clip much of `frame`, or leave it a single level."""
        if frame.is_8_bit or not self.ranges:
            return frame.is_8_bit and not self.knows_8_bit
        bands, _ = self.select(frame)
        widths = []
        for band, (black, white) in zip(bands, self._learned(len(bands)), strict=True):
            values = measured(frame, band, n_pixels=_PIXELS_CHECKED).astype(np.float64)
            if len(shares := (values - black) / (white - black)):
                if (np.abs(shares - 0.5) > 0.5 + _MARGIN).mean() > _CLIPPED_SHARE:
                    return True
                widths.append(np.ptp(shares))
        return bool(0 < max(widths, default=0) < 1 / 255)

    def _mismatch(self, count: int, may_have_alpha: bool) -> ChannelError:
        advice = " If the last is transparency, pass a Pillow image." if may_have_alpha else ""
        return ChannelError(
            f"it has {_spelled(count)}, but the model's training images have "
            f"{_spelled(*self.n_channels)}. Give it images with the same channels.{advice}"
        )

    def _is_plain(self, frame: Frame) -> bool:
        """Whether this is an ordinary picture, whose samples are its levels."""
        return (
            frame.is_8_bit
            and frame.alpha == "no"
            and frame.no_data is None
            and frame.mask is None
            and self.channels is None
            and (not self.n_channels or frame.n_channels in self.n_channels)
        )

    def _learned(self, count: int) -> list[Range]:
        return list(self.ranges) * (count if len(self.ranges) == 1 else 1)

    def _ranges(self, frame: Frame, bands: list[int], alpha: np.ndarray | None) -> list[Range]:
        """Black and white for each of `bands`, in the units of the frame's samples."""
        if frame.is_8_bit:
            return [(0, 255)] * len(bands)
        if self.ranges:
            unit = frame.white or 1
            return [(black * unit, white * unit) for black, white in self._learned(len(bands))]
        if frame.white is not None:
            return [(0, frame.white)] * len(bands)
        rule = format_1_range if self.format_1 else own_range
        measure = partial(measured, frame, alpha=alpha, n_pixels=_PIXELS_SAMPLED // len(bands))
        # One range for all channels keeps the colours, and the ratios between bands.
        values = without_outliers(np.concatenate([measure(band) for band in bands]))
        shared = rule(values, frame.samples.dtype.kind == "f") if len(values) else (0, 1)
        return [shared] * len(bands)


def measured(
    frame: Frame, band: int, alpha: np.ndarray | None = None, n_pixels: int = _PIXELS_SAMPLED
) -> np.ndarray:
    """A sample of one channel's visible values, as shares of white if the file states that."""
    grid = frame.grid(n_pixels)
    values, gaps = frame.samples[*grid, band], frame.gaps((*grid, band))
    if alpha is not None:
        gaps = (alpha[grid] == 0) | (False if gaps is None else gaps)
    values = values.ravel() if gaps is None else values[~gaps]
    return values if frame.white is None else values / frame.white


def _convert(frame: Frame, bands: list[int], ranges: list[Range]) -> np.ndarray:
    pixels, n_empty = np.empty((*frame.samples.shape[:2], len(bands)), np.uint8), 0
    for index, (band, (black, white)) in enumerate(zip(bands, ranges, strict=True)):
        to_levels(frame.samples[..., band], black, white, pixels[..., index])
        if (gaps := frame.gaps((..., band))) is not None:
            pixels[..., index] = fill_gaps(pixels[..., index], gaps)
            n_empty += int(gaps.all())
    if n_empty == len(bands):
        raise UnreadableImageError("every pixel is NaN or marked as no data. Leave it out.")
    return pixels


def _spelled(*counts: int) -> str:
    return " or ".join(map(str, counts)) + (" channel" if counts == (1,) else " channels")


FORMAT_1 = Intensity(n_channels=GREY_OR_RGB, format_1=True)
