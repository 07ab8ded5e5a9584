"""A trial of several encoders on a sample of the training images."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_consistent_length

from bovw._groups import find_groups
from bovw._runtime.threads import map_blocks, serial_libraries
from bovw.datasets.labels import check_labels
from bovw.datasets.sampling import balanced_sample
from bovw.encoding.selection import Comparison, Revisions, unit_kernel

_LEAST_IMAGES, _MOST_IMAGES = 240, 1000
_IMAGES_PER_CLASS = 5
_SHARE = 0.05


@dataclass
class Pilot:
    """The sampled images, and the rows that each encoder on trial has given them.

    Attributes
    ----------
    positions : array
        Of the sampled images among all the training images, in order.
    labels : array
        Their classes, as places among the sorted classes of all the training images.
    stated_groups : array or None
    rows, cues : lists with an array for each encoder
    variances : list of float
        The mean squared distance of each encoder's rows from their mean.
    """

    positions: np.ndarray
    labels: np.ndarray
    stated_groups: np.ndarray | None
    rows: list[np.ndarray] = field(default_factory=list)
    cues: list[np.ndarray] = field(default_factory=list)
    variances: list[float] = field(default_factory=list)
    _kernels: list[np.ndarray] = field(default_factory=list)
    _groups: np.ndarray | None = None

    @classmethod
    def draw(cls, n_images: int, y: Any, groups: Any = None) -> Self:
        """Take images from each class in turn, so that a rare class has a say."""
        check_consistent_length(range(n_images), y, groups)
        y = np.asarray(check_labels(y))
        labels = np.unique(y, axis=0 if y.ndim > 1 else None, return_inverse=True)[1].ravel()
        wanted = max(_LEAST_IMAGES, _IMAGES_PER_CLASS * (labels.max() + 1), _SHARE * n_images)
        drawn = balanced_sample(labels, int(min(wanted, _MOST_IMAGES)), np.random.default_rng(0))
        return cls(drawn, labels[drawn], None if groups is None else np.asarray(groups)[drawn])

    def take(self, images: Sequence[Any]) -> list[Any]:
        """The sampled ones of the training `images`."""
        return [images[position] for position in self.positions]

    def add(self, encoded: Iterable[Sequence[tuple[np.ndarray, np.ndarray]]]) -> None:
        """Take in more encoders, given the row and the cues from each, image by image."""
        blocks = []
        for of_encoder in zip(*encoded, strict=True):
            rows, cues = zip(*of_encoder, strict=True)
            blocks.append(np.array(rows, np.float32))
            self.cues.append(np.array(cues))
        self.rows += blocks
        for kernel, variance in map_blocks(lambda i: unit_kernel(blocks[i.start]), len(blocks), 1):
            self._kernels.append(kernel)
            self.variances.append(variance)
        if self._groups is None:
            self._groups = find_groups(np.hstack(blocks), self.stated_groups, labels=self.labels)

    def comparison(self) -> Comparison:
        """The encoders so far, ready to be judged with repeat shots held out together."""
        assert self._groups is not None
        return Comparison(np.array(self._kernels), self.labels, self._groups)

    def choose(self, rule: Callable[[Comparison], np.ndarray]) -> tuple[np.ndarray, Revisions]:
        """The weights that `rule` gives the encoders, and what its use of the labels flatters."""
        comparison = self.comparison()
        with serial_libraries:
            weights = rule(comparison)
            places, answers = comparison.revisions(weights, rule)
        return weights, Revisions(self.positions[places], answers)
