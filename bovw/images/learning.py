"""Learning the `Intensity` of a data set from a sample of its images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bovw._checks import check_count
from bovw._errors import BovwError
from bovw.images.alpha import has_transparency, opacity
from bovw.images.decoding import open_image
from bovw.images.frame import MAX_CHANNELS, Frame
from bovw.images.intensity import GREY_OR_RGB, Intensity, measured
from bovw.images.picture import Mapped, NamingErrors, is_image, original
from bovw.images.ranges import Range, copied_range, customary_range, extent, without_outliers

_IMAGES_SAMPLED = 64
_MINORITY = 0.25  # a kind of image that is rarer than this in the sample does not set the rule


class _Survey(NamedTuple):
    """What one image says about its data set."""

    n_stored: int  # channels
    n_data: int  # the same, less one that seems to be transparency
    extents: tuple[Range | None, ...] = ()  # of each stored channel; none for an 8-bit image
    is_copy: bool = True  # of an 8-bit picture
    is_float: bool = False


def learn_intensity(
    images: Sequence[Any], channels: Any = None, n_jobs: int | None = None
) -> Intensity:
    """Learn the number of channels, and a robust range for each, from a sample of `images`.

    The sample has up to 64 images. It also decides, once for the data set, whether a doubtful last
    channel is transparency. Values that fill half of 0 to 1, 0 to 255 or 0 to 65535 in every
    channel keep that customary range.

    Parameters
    ----------
    images : sequence of paths, Pillow images or arrays
    channels : int, sequence of int or None
        The channels to use, counted from 0. None means all.
    n_jobs : int or None
        Threads. None means all cores.

    Returns
    -------
    Intensity
        It has no ranges if the images are 8-bit pictures or exact copies of such.

    Examples
    --------
    >>> learn_intensity([np.zeros((8, 8, 6), np.uint8)], channels=[0, 4]).n_channels
    (6,)
    """
    from bovw._runtime.threads import map_images  # loads SciPy, which reading does not need

    if isinstance(images[0], Mapped):  # by an outer estimator, whose mapping holds
        return images[0].intensity
    picked = _checked(channels)
    drawn = np.random.default_rng(0).permutation(len(images))[:_IMAGES_SAMPLED]
    sample = [original(images[i]) for i in sorted(drawn) if is_image(images[i])]
    if not sample:
        return Intensity(picked)
    surveys = list(map_images(partial(_survey, picked), sample, n_jobs))
    intensity = Intensity(picked, _channel_counts(surveys, picked))
    deep = [survey for survey in surveys if survey.extents]
    if len(deep) < _MINORITY * len(surveys) or all(survey.is_copy for survey in deep):
        return intensity
    return _with_ranges(intensity, deep, has_8_bit=len(deep) < len(surveys))


def _checked(channels: Any) -> tuple[int, ...] | None:
    if channels is None:
        return None
    picked = np.atleast_1d(np.asarray(channels, object)).tolist()
    if not 0 < len(picked) <= MAX_CHANNELS:
        raise BovwError(f"channels must list 1 to {MAX_CHANNELS} numbers, not {channels!r}.")
    for channel in picked:
        check_count("Each of channels", channel, 0)
    return tuple(map(int, picked))


def _survey(picked: tuple[int, ...] | None, image: Any) -> _Survey:
    with NamingErrors(image), open_image(image) as opened:
        if count := opened.plain_channels:
            return _Survey(count, count)
        return opened.use(partial(_survey_frame, picked))


def _survey_frame(picked: tuple[int, ...] | None, frame: Frame) -> _Survey:
    has_alpha = picked is None and has_transparency(frame)
    n_stored, n_data = frame.n_channels, frame.n_channels - has_alpha
    if frame.is_8_bit:
        return _Survey(n_stored, n_data)
    alpha = opacity(frame) if has_alpha else None
    bands = [without_outliers(measured(frame, band, alpha)) for band in range(n_stored)]
    is_float = frame.samples.dtype.kind == "f" or frame.white is not None
    copied = {copied_range(band, is_float) for band in bands[:n_data] if band.any()}
    extents = tuple(extent(band) if len(band) else None for band in bands)
    return _Survey(n_stored, n_data, extents, None not in copied and len(copied) <= 1, is_float)


def _channel_counts(surveys: list[_Survey], picked: tuple[int, ...] | None) -> tuple[int, ...]:
    """The numbers of channels to accept. Images with others are refused when they are read."""
    stored = Counter(survey.n_stored for survey in surveys).most_common(1)[0][0]
    as_data = sum(survey.n_data == stored for survey in surveys)
    if stored not in GREY_OR_RGB and as_data >= _MINORITY * len(surveys):
        # Photos come with and without alpha, which picked channels leave out.
        return (1, 3, 4) if picked and stored == 4 and max(picked) < 3 else (stored,)
    return (1, 3, 4) if picked else GREY_OR_RGB


def _with_ranges(intensity: Intensity, deep: list[_Survey], has_8_bit: bool) -> Intensity:
    counts = {survey.n_data for survey in deep}
    if len(intensity.n_channels) > 1 and len(counts) == 1 and counts <= {*intensity.n_channels}:
        intensity = replace(intensity, n_channels=tuple(counts))
    if intensity.channels or len(intensity.n_channels) == 1:
        bands = intensity.channels or range(intensity.n_channels[0])
        groups = [[e for s in deep for e in s.extents[band : band + 1]] for band in bands]
    else:  # grey and colour frames share one range
        groups = [[e for s in deep for e in s.extents[: s.n_data]]]
    ranges = [_joint_range([e for e in group if e]) for group in groups]
    is_float = any(survey.is_float for survey in deep)
    customary = {customary_range(*each, is_float) for each in ranges}
    if len(customary) == 1 and (shared := customary.pop()):
        return replace(intensity, ranges=(shared,))
    return replace(intensity, ranges=tuple(ranges), knows_8_bit=has_8_bit)


def _joint_range(extents: list[Range]) -> Range:
    """The range that holds the extents of all frames, apart from outliers."""
    ends = without_outliers(np.array(extents or [(0.0, 0.0)]), tail=0.05)
    low, high = float(ends[0]), float(ends[-1])
    return (low, high) if high > low else (low, low + max(1, abs(low)))
