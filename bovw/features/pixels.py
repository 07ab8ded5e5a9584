"""The baseline that visual words improve on: the pixels themselves."""

from typing import Any, ClassVar, Self

import cv2
import numpy as np
from sklearn.utils.metadata_routing import UNUSED

from bovw._checks import check_choice, check_count
from bovw._errors import BovwError
from bovw._runtime.threads import map_images
from bovw._saved import Saved
from bovw.features.appearance import TOLERANCES, appearance
from bovw.features.base import ImageTransformer
from bovw.features.novelty import Novelty
from bovw.images import checked_images, load_picture

_LARGEST_SIDE = 2048
_DETAIL = 8  # images are read at this many times the final size, so that wide ones stay sharp


class Pixels(ImageTransformer):
    """Resize each image and flatten it into one row of levels from 0 to 255.

    Parameters
    ----------
    size : int or (width, height)
        Every image is squeezed to this, whatever its shape.
    color : bool
        Three values a pixel, or one. A grey image has three equal values.
    n_jobs : int or None
        Threads. None means all cores, or this worker's share of them inside an outer `n_jobs`.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    image_shape_ : (height, width, 3) or (height, width)
        `row.reshape(image_shape_)` is the picture.
    novelty_ : Novelty or None
        What the training images were like. Only `fit_transform` learns it.

    Examples
    --------
    >>> Pixels((2, 1), color=False).fit_transform([np.uint8([[0, 10, 100, 200]])]).tolist()
    [[5.0, 150.0]]
    """

    novelty_: Novelty | None = None
    saved = Saved(learned=("image_shape_",), optional=("novelty_",))
    __metadata_request__transform: ClassVar = {"return_novelty": UNUSED}

    def __init__(
        self,
        size: int | tuple[int, int] = 32,
        color: bool = True,
        *,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.size = size
        self.color = color
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters. Nothing is learned from the images."""
        self.image_shape_, self.novelty_ = self._shape(), None
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """As `fit` and then `transform`. It also learns what the training images look like."""
        rows, cues = self.fit(X)._transform(X)
        self.novelty_ = Novelty.learn(cues, rows, lambda _: TOLERANCES)
        return rows

    def transform(self, X: Any, *, return_novelty: bool = False) -> Any:
        """A float32 array with a row for each image, and with `return_novelty` their novelty."""
        rows, cues = self._transform(X)
        return (rows, self.novelty_ and self.novelty_.score(cues)) if return_novelty else rows

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of each column, such as `y0_x5_r`."""
        height, width = self._shape()[:2]
        channels = ["_r", "_g", "_b"] if self.color else [""]
        places = np.ndindex(height, width)
        return np.array([f"y{y}_x{x}{c}" for y, x in places for c in channels], object)

    def _transform(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        shape, images = self._shape(), checked_images(X)
        rows = np.empty((len(images), np.prod(shape)), np.float32)
        cues = np.empty((len(images), len(TOLERANCES)))
        caption = "Reading pixels" if self.verbose else None
        for index, both in enumerate(map_images(self._row, images, self.n_jobs, caption)):
            rows[index], cues[index] = both
        return rows, cues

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
        return (height, width, 3) if self.color else (height, width)

    def _row(self, image: Any) -> tuple[np.ndarray, np.ndarray]:
        size = self._sides()
        picture = load_picture(image, _DETAIL * max(size))
        pixels = picture.pixels
        if pixels.shape[1::-1] != size:
            pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        if self.color != (pixels.ndim == 3):
            pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if self.color else cv2.COLOR_RGB2GRAY)
        return pixels.ravel(), appearance(picture)
