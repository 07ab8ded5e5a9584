"""Planning the views of images. A view holds no pixels until a worker asks for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil, sqrt
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from bovw._checks import check_choice
from bovw._errors import BovwError
from bovw.images.cache import ImageCache
from bovw.images.geometry import SizeLimit, make_picture
from bovw.images.operation_parsing import as_operations
from bovw.images.operations import FixedCrop, Flip, Operation, QuarterTurn, ZoomIn
from bovw.images.picture import Recipe, Rendering, Request, render

__all__ = ["TenCrop"]

Chain = tuple[Operation, ...]

_RECENT_BYTES = 2**25  # of pixels, for the views of one image that follow each other


@dataclass(frozen=True, eq=False)
class View(Recipe):
    """`source` after each of `operations`, whose random choices follow from `seed` alone."""

    source: Any
    operations: Chain = ()
    seed: tuple[int, ...] = (0,)

    def render(self, request: Request) -> Rendering:
        source = render(self.source, Request(self._source_limit(request.limit), request.intensity))
        if not self.operations:
            return source
        pixels, rng = source.pixels, np.random.default_rng(self.seed)
        shrunk_by = max(source.size) / max(pixels.shape[:2])
        for operation in self.operations:
            pixels = operation.apply(pixels, rng)
        pixels, (width, height) = make_picture(pixels, request.limit)
        size = round(width * shrunk_by), round(height * shrunk_by)
        return Rendering(pixels, size, source.is_outside)

    def _source_limit(self, limit: SizeLimit) -> SizeLimit:
        """The size at which to read the source, so that enlarging a part of it loses nothing."""
        side, area = limit
        for operation in reversed(self.operations):
            side = operation.source_side(side)
            if area:
                root = ceil(sqrt(area))
                area = ceil(area * ((operation.source_side(root) or root) / root) ** 2)
        return SizeLimit(side, area)


class TenCrop(BaseEstimator):
    """The four corners, the centre and their mirror images, at each of several scales.

    Parameters
    ----------
    shorter_sides : sequence of float
        The image is rescaled to each: in pixels if there is a `size`, otherwise in multiples of
        its own shorter side.
    size : int or None
        The side of a square window. None means a window of the image's own size and shape.

    References
    ----------
    .. [1] A. Krizhevsky, I. Sutskever and G. E. Hinton, "ImageNet classification with deep
       convolutional neural networks", NeurIPS, 2012.

    Examples
    --------
    >>> len(TenCrop(shorter_sides=[256], size=224).chains())
    10
    """

    def __init__(self, shorter_sides: Sequence[float] = (1.1, 1.25), size: int | None = None):
        self.shorter_sides = shorter_sides
        self.size = size

    def chains(self) -> list[Chain]:
        if np.ndim(self.shorter_sides) != 1 or not len(self.shorter_sides):
            raise BovwError(
                f"shorter_sides must be a list such as [1.1, 1.25], not {self.shorter_sides!r}."
            )
        places = [(0.5, 0.5), *product((0, 1), repeat=2)]
        crops = [FixedCrop(side, self.size, *at) for side in self.shorter_sides for at in places]
        return [chain for crop in as_operations(crops) for chain in ((crop,), (crop, Flip()))]


def fixed_chains(operations: Sequence[Operation]) -> list[Chain]:
    """Each distinct combination of the fixed changes among `operations`, the identity first."""
    # Zooms go first: they round, so that one between two flips would hide that they cancel.
    ordered = sorted(operations, key=lambda op: not isinstance(op, ZoomIn))
    repeats = [[(op,) * n for n in range(op.n_versions)] for op in ordered if op.n_versions]
    probe = np.random.default_rng(0).integers(0, 256, (100, 200), np.uint8)
    distinct: dict[bytes, Chain] = {}
    for parts in product(*repeats):
        chain = sum(parts, ())
        distinct.setdefault(View(probe, chain).render(Request()).pixels.tobytes(), chain)
    return list(distinct.values())


# From the operations of training to the views that vote.
TEST_VIEWS: dict[str, Callable[[Sequence[Operation]], list[Chain]]] = {
    "auto": fixed_chains,
    "none": lambda _: [()],
    "flip": lambda _: fixed_chains([Flip()]),
    "flips": lambda _: fixed_chains([Flip(), Flip(vertical=True)]),
    "turns": lambda _: fixed_chains([Flip(), QuarterTurn()]),
    "ten-crop": lambda _: TenCrop().chains(),
}


def voting_chains(test_views: Any, operations: Sequence[Operation]) -> list[Chain]:
    """The fixed views that `test_views`, a name or a `TenCrop`, stands for."""
    if isinstance(test_views, TenCrop):
        return test_views.chains()
    name = "none" if test_views is None else test_views
    check_choice("test_views", name, TEST_VIEWS)
    return TEST_VIEWS[name](operations)


def fixed_views(images: Sequence[Any], chains: Sequence[Chain]) -> list[View]:
    """Each image under each of `chains`, image by image."""
    return [View(source, chain) for source in sources(images) for chain in chains]


def training_views(
    images: Sequence[Any], operations: Sequence[Operation], n_views: int, seed: int
) -> list[View]:
    """Each image itself and then `n_views` changed copies, or all that exist if they are fewer."""
    identity, *others = fixed_chains(operations)
    drawn = tuple(operation for operation in operations if not operation.n_versions)
    count = n_views if drawn else min(n_views, len(others))
    views = []
    for index, source in enumerate(sources(images)):
        order = np.random.default_rng([seed, index]).permutation(len(others))
        chains = [*(others[n] for n in order), identity]
        views.append(View(source))
        views += [
            View(source, chains[n % len(chains)] + drawn, (seed, index, n + 1))
            for n in range(count)
        ]
    return views


def sources(images: Sequence[Any]) -> list[Any]:
    """`images`, each decoded once for all the views of it that follow each other."""
    return ImageCache(_RECENT_BYTES, evict=True).wrap(images)
