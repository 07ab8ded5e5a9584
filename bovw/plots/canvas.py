"""The colours and the drawing that several figures share."""

from typing import Any

import cv2
import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bovw.images import Picture

RED, BLUE, GREY = "#d1341f", "#2467b3", "#5c6470"
SIDE = 640  # the most pixels that are worth drawing
TILE = 48


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def show(ax: Axes, picture: Picture) -> None:
    """Draw a picture in the coordinates of the full-size image, which patches use."""
    pixels, (width, height) = picture
    ax.imshow(pixels, cmap="gray", vmin=0, vmax=255, extent=(0, width, height, 0))
    ax.autoscale(False)
    ax.set_axis_off()


def show_tile(ax: Axes, pixels: np.ndarray, x: float, y: float, side: float) -> None:
    """Draw pixels about (x, y), within a square, on axes whose y runs downwards."""
    up, across = side / 2 * np.divide(pixels.shape[:2], max(pixels.shape[:2]))
    extent = (x - across, x + across, y + up, y - up)
    ax.imshow(pixels, cmap="gray", vmin=0, vmax=255, extent=extent)


def cut_patch(picture: Picture, frame: Any) -> np.ndarray:
    """The square with this x, y and size, as a tile."""
    x, y, size = np.multiply(frame, max(picture.pixels.shape[:2]) / max(picture.size)).tolist()
    side = max(2, round(size))
    patch = cv2.getRectSubPix(picture.pixels, (side, side), (x - 0.5, y - 0.5))
    method = cv2.INTER_AREA if side > TILE else cv2.INTER_CUBIC
    return cv2.resize(patch, (TILE, TILE), interpolation=method)


def style_as_shares(ax: Axes) -> None:
    """Mark both axes in percent, over a faint grid."""
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
