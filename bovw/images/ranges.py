"""Which values are black and white, and the mapping between them to 256 grey levels."""

import numpy as np

Range = tuple[float, float]

_FENCE = 2  # an outlier lies beyond the central values by this many times their range
_OVERSHOOT = 0.1  # resampling and sharpening push values this far past black and white
_STRIP = 2**20  # samples converted at once, so that a large image is never copied as floats


def bit_range(bits: int) -> Range:
    """The range that keeps the top 8 of so many bits."""
    step = 2.0 ** (bits - 8)
    return (step - 1) / 2, (step - 1) / 2 + 255 * step


def without_outliers(values: np.ndarray, tail: float = 0.005) -> np.ndarray:
    """`values`, sorted, without those far beyond the quantiles `tail` and 1 − `tail`."""
    ordered = np.sort(values.astype(np.result_type(values, np.float32)), axis=None)
    if len(ordered) < 8:
        return ordered
    cut = max(1, int(tail * len(ordered)))
    low, high = float(ordered[cut]), float(ordered[-1 - cut])
    if low == high:  # on a flat ground, the rare values are the picture
        return ordered
    reach = _FENCE * (high - low)
    return ordered[ordered.searchsorted(low - reach) : ordered.searchsorted(high + reach, "right")]


def extent(ordered: np.ndarray) -> Range:
    """The ends of sorted values. The last few are passed over, so that no one pixel decides."""
    skipped = min(len(ordered) // 1000, 3)
    if ordered[skipped] == ordered[-1 - skipped]:
        skipped = 0
    return float(ordered[skipped]), float(ordered[-1 - skipped])


def copied_range(ordered: np.ndarray, is_float: bool) -> Range | None:
    """The range that gives back the 8-bit picture of which sorted values are an exact copy."""
    if ordered[0] < 0:
        return None
    some = np.append(ordered[:: max(1, len(ordered) // 512)], ordered[-1]).astype(np.float64)
    # The size of one level, and how far from whole levels its type may round.
    for step, slack in [(1 / 255, 0.07)] * is_float + [(1, 0), (257, 0), (256, 0)]:
        levels = some / step
        if levels[-1] <= 255 + slack and np.abs(levels - np.rint(levels)).max() <= slack:
            is_noise = slack and levels[-1] > levels[0] and np.ptp(np.rint(levels)) == 0
            return None if is_noise else (0, 255 * step)
    return None


def customary_range(low: float, high: float, is_float: bool) -> Range | None:
    """0 to 1, 0 to 255 or 0 to 65535, if values from `low` to `high` fill half of one."""
    for black, white in [(0.0, 1.0)] * is_float + [(0.0, 255.0), bit_range(16)]:
        if low >= -_OVERSHOOT * white and high <= (1 + _OVERSHOOT) * white <= 2.2 * (high - low):
            return black, white
    return None


def own_range(ordered: np.ndarray, is_float: bool) -> Range:
    """The range for an image that is seen alone, from its sorted values."""
    low, high = extent(ordered)
    if known := copied_range(ordered, is_float) or customary_range(low, high, is_float):
        return known
    if low == high:  # nothing to stretch
        return (0, 1) if is_float and high <= 1 else (0, 255) if high <= 255 else bit_range(16)
    # Zero stays black unless the values stand on a pedestal. The change between the two is
    # gradual, so that similar frames never come out differently.
    pedestal = np.clip(low / (high - low) - 1, 0, 1) if low > 0 else 1
    return low * float(pedestal), high


def format_1_range(ordered: np.ndarray, is_float: bool) -> Range:
    """As `own_range`, but in the even bit depths that models in format 1 files were fitted on."""
    low, high = extent(ordered)
    bits = (int(high).bit_length() + 1) // 2 * 2
    fills_depth = low >= 0 and bits > 8 and high - low >= 2**bits / 32 and high - low >= low / 8
    if fills_depth and not copied_range(ordered, is_float):
        return bit_range(bits)
    return own_range(ordered, is_float)


def to_levels(band: np.ndarray, black: float, white: float, out: np.ndarray) -> None:
    """Write `band` to the uint8 array `out`, with `black` as 0 and `white` as 255."""
    exact = np.result_type(band, np.float32)
    rows = max(1, _STRIP // band.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):  # gaps, which are filled afterwards
        for top in range(0, len(band), rows):
            strip = np.subtract(band[top : top + rows], black, dtype=exact)
            strip *= 255 / (white - black)
            out[top : top + rows] = np.rint(strip, out=strip).clip(0, 255, out=strip)
