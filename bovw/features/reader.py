"""What the steps that read images share: one mapping from stored values to grey levels."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from bovw._runtime.threads import map_images
from bovw.features.base import ImageTransformer
from bovw.images import Intensity, learn_intensity
from bovw.images.intensity import FORMAT_1, GREY_OR_RGB
from bovw.images.picture import Mapped, is_image, name_of

T = TypeVar("T")


class ImageReader(ImageTransformer):
    """A step that learns the channels and the range of its training images, as `intensity_`."""

    channels: Any
    n_jobs: int | None
    intensity_: Intensity

    def prepare(self, image: Any) -> Any:
        """`image` as this fitted step sees it, to pass to an extractor or to `read_image`."""
        return _mapped(self._intensity, image)

    @staticmethod
    def upgrade_saved(version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        """Format 1 learned no range."""
        if learned:
            learned["intensity_"] = FORMAT_1

    @property
    def _intensity(self) -> Intensity:
        """`Pixels` also works unfitted, on grey and RGB pictures."""
        return getattr(self, "intensity_", Intensity(n_channels=GREY_OR_RGB))

    def _learn_intensity(self, images: Sequence[Any]) -> None:
        self.intensity_ = learn_intensity(images, self.channels, self.n_jobs)

    def _read(
        self, function: Callable[[Any], T], images: Sequence[Any], caption: str | None
    ) -> Iterator[T]:
        """`function` of each prepared image. Those outside the learned range are reported."""
        task, outside = partial(_apply, function, self._intensity), []
        for index, (result, is_outside) in enumerate(
            map_images(task, images, self.n_jobs, caption)
        ):
            if is_outside:
                outside.append(name_of(images[index]))
            yield result
        if outside:
            warnings.warn(_outside_message(outside, len(images), self.intensity_), stacklevel=2)


def _mapped(intensity: Intensity, image: Any) -> Any:
    return Mapped(image, intensity) if is_image(image) and not isinstance(image, Mapped) else image


def _apply(function: Callable[[Any], T], intensity: Intensity, image: Any) -> tuple[T, bool]:
    image = _mapped(intensity, image)
    return function(image), isinstance(image, Mapped) and image.is_outside


def _outside_message(names: list[str], total: int, intensity: Intensity) -> str:
    blacks, whites = zip(*intensity.ranges, strict=True)
    return (
        f"{len(names)} of {total} images fall outside the intensity range that was learned in "
        f"training ({min(blacks):.6g} to {max(whites):.6g}), so their answers may be wrong: "
        f"{', '.join(names[:3])}{', …' if names[3:] else '.'} Check their exposure and units, or "
        "train on such images too."
    )
