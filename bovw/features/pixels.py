"""The baseline that visual words improve on: the pixels themselves."""

from typing import Any, ClassVar, Self

import cv2
import numpy as np
from sklearn.utils.metadata_routing import UNUSED

from bovw._checks import check_choice, check_count
from bovw._errors import BovwError
from bovw._saved import Saved
from bovw.features.appearance import APPEARANCE_SIZE, TOLERANCES, appearance, split_thumbnails
from bovw.features.novelty import Novelty, novelty_of
from bovw.features.reader import ImageReader
from bovw.features.signature import signatures
from bovw.images import checked_images
from bovw.images.bands import band_by_band, is_multiband
from bovw.images.geometry import SizeLimit
from bovw.images.picture import Request, render

_LARGEST_SIDE = 2048
_DETAIL = 8  # images are read at this many times the final size, so that wide ones stay sharp


class Pixels(ImageReader):
    """Resize each image and flatten it into one row of levels from 0 to 255.

    Parameters
    ----------
    size : int or (width, height)
        Every image is squeezed to this, whatever its shape.
    color : bool
        A value for each channel of a pixel, or their mean. A grey image has three equal values.
    channels : sequence of int or None
        The channels of each image to use, counted from 0. None means all.
    n_jobs : int or None
        Threads. None means all cores, or this worker's share of them inside an outer `n_jobs`.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    image_shape_ : (height, width, channels) or (height, width)
        `row.reshape(image_shape_)` is the picture.
    intensity_ : Intensity
        The channels and the range of the training images.
    novelty_ : Novelty or None
        What the training images were like. Only `fit_transform` learns it.
    signatures_ : uint8 array of shape (n_images, 256), or None
        The perceptual hashes of those images, by which `evaluate` knows their copies.

    Examples
    --------
    >>> Pixels((2, 1), color=False).fit_transform([np.uint8([[0, 10, 100, 200]])]).tolist()
    [[5.0, 150.0]]
    """

    novelty_: Novelty | None
    signatures_: np.ndarray | None
    saved = Saved(learned=("image_shape_", "intensity_"), optional=("novelty_", "signatures_"))
    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__transform: ClassVar = {
        "return_novelty": UNUSED,
        "return_signatures": UNUSED,
    }

    def __init__(
        self,
        size: int | tuple[int, int] = 32,
        color: bool = True,
        *,
        channels: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.size = size
        self.color = color
        self.channels = channels
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn the channels and the range of the images `X`. Labels and groups play no part."""
        self._shape()
        self._learn_intensity(checked_images(X))
        self.image_shape_, self.novelty_, self.signatures_ = self._shape(), None, None
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """As `fit` and then `transform`. It also learns what the training images look like.

        Images that share one of the `groups` are held out together, as repeat shots are.
        """
        images = checked_images(X)
        rows, thumbnails, cues = self.fit(images)._transform(images)
        self.novelty_ = Novelty.learn(cues, rows, lambda _: TOLERANCES, groups)
        self.signatures_ = signatures(thumbnails)
        return rows

    def transform(
        self, X: Any, *, return_novelty: bool = False, return_signatures: bool = False
    ) -> Any:
        """A float32 array with a row for each image, and on request their novelty and hashes."""
        rows, thumbnails, cues = self._transform(X)
        extras: list[Any] = [novelty_of(self, cues)] if return_novelty else []
        extras += [signatures(thumbnails)] if return_signatures else []
        return (rows, *extras) if extras else rows

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of each column, such as `y0_x5_r`."""
        height, width, *depth = self._shape()
        channels = ["_r", "_g", "_b"] if self.color else [""]
        if self.color and depth != [3]:
            channels = [f"_{band}" for band in range(depth[0])]
        places = np.ndindex(height, width)
        return np.array([f"y{y}_x{x}{c}" for y, x in places for c in channels], object)

    def _transform(self, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shape, images = self._shape(), checked_images(X)
        rows = np.empty((len(images), np.prod(shape)), np.float32)
        looks = np.empty((len(images), APPEARANCE_SIZE), np.float32)
        caption = "Reading pixels" if self.verbose else None
        for index, both in enumerate(self._read(self._row, images, caption)):
            rows[index], looks[index] = both
        return rows, *split_thumbnails(looks)

    def _sides(self) -> tuple[Any, ...]:
        return tuple(self.size) if isinstance(self.size, tuple | list) else (self.size, self.size)

    def _shape(self) -> tuple[int, ...]:
        check_choice("color", self.color, [False, True])
        sides = self._sides()
        for side in sides:
            check_count("size", side)
        if len(sides) != 2 or max(sides) > _LARGEST_SIDE:
            raise BovwError(
                f"size must be one side or (width, height), at most {_LARGEST_SIDE}, "
                f"not {self.size!r}."
            )
        width, height = map(int, sides)
        return (height, width, self._intensity.n_bands or 3) if self.color else (height, width)

    def _row(self, image: Any) -> tuple[np.ndarray, np.ndarray]:
        size = self._sides()
        rendering = render(image, Request(SizeLimit(_DETAIL * max(size))))
        whole = rendering.pixels
        pixels = band_by_band(lambda p: cv2.resize(p, size, interpolation=cv2.INTER_AREA), whole)
        if is_multiband(pixels):
            pixels = pixels if self.color else pixels.mean(axis=2)
        elif self.color != (pixels.ndim == 3):
            pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if self.color else cv2.COLOR_RGB2GRAY)
        return pixels.ravel(), appearance(rendering)
