"""A learned visual dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.special
from sklearn.base import clone

from bovw._checks import check_count
from bovw._errors import BovwError
from bovw._runtime.kernels import brief_kernel
from bovw.features import Extractor, LocalFeatures, Precomputed
from bovw.features.symmetry import ITSELF, Symmetry
from bovw.vocabulary.affine import Affine, local_origin
from bovw.vocabulary.alignment import Alignment
from bovw.vocabulary.products import Packed, stack

_SHARPNESS = 10.0


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """Visual words, with the extractor and projection that they belong to. It never changes.

    A fitted encoder holds one as `vocabulary_`. Pass it to another as `vocabulary=` to reuse it.

    Attributes
    ----------
    centres : array of shape (n_words, n_dims)
        The words, in the space that `project` maps to.
    extractor : Extractor
    variances : array of shape (n_words, n_dims), or None
    priors : array of shape (n_words,), or None
        The spread and the frequency of each word. Soft assignment and Fisher vectors need them.
    mean : array of shape (descriptor length,), or None
        Subtracted from each descriptor.
    components : array of shape (descriptor length, pca_dims), or None
        The centred descriptor is multiplied by it.
    position_scale : float
        If not 0, the patch's offset from the image's centre is appended, times this.
    settings : dict
        The encoder parameters that it was learned with.
    alignment : Alignment or None
        Turns each patch to a standard pose before it is projected.

    Examples
    --------
    >>> Vocabulary(centres=[[0, 0], [5, 5]]).assign([[4, 4], [1, 0]]).tolist()
    [1, 0]
    """

    centres: np.ndarray
    extractor: Extractor = field(default_factory=Precomputed)
    variances: np.ndarray | None = None
    priors: np.ndarray | None = None
    mean: np.ndarray | None = None
    components: np.ndarray | None = None
    position_scale: float = 0.0
    settings: dict[str, Any] = field(default_factory=dict)
    alignment: Alignment | None = None

    def __post_init__(self) -> None:
        if np.ndim(self.centres) != 2 or not np.size(self.centres):
            raise BovwError("A vocabulary's centres must be a 2-D array with one word a row.")
        if not isinstance(self.extractor, Extractor):
            raise BovwError(f"A vocabulary needs an Extractor, not {self.extractor!r}.")
        object.__setattr__(self, "extractor", clone(self.extractor))
        object.__setattr__(self, "settings", dict(self.settings))
        n_words, n_dims = np.shape(self.centres)
        kept = n_dims - (2 if self.position_scale else 0)
        length = kept if self.components is None else len(self.components)
        self._freeze("centres", (n_words, n_dims))
        self._freeze("variances", (n_words, n_dims), above=0)
        self._freeze("priors", (n_words,), above=0)
        self._freeze("mean", (length,))
        self._freeze("components", (length, kept))
        if self.alignment and self.alignment.orders.shape[1] != length:
            raise BovwError(f"A vocabulary's alignment must be for descriptors of {length} values.")

    def _freeze(self, name: str, shape: tuple[int, ...], above: float = -np.inf) -> None:
        if getattr(self, name) is None:
            return
        array = np.array(getattr(self, name), np.float32, order="C")
        if array.shape != shape or not ((array > above) & (array < np.inf)).all():
            raise BovwError(f"A vocabulary's {name} must be valid numbers in the shape {shape}.")
        array.flags.writeable = False
        object.__setattr__(self, name, array)

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def n_words(self) -> int:
        return len(self.centres)

    @property
    def n_dims(self) -> int:
        return self.centres.shape[1]

    def __repr__(self) -> str:
        return f"<Vocabulary of {self.n_words} words in {self.n_dims} dims, for {self.extractor!r}>"

    def __sklearn_clone__(self) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, member.name) for member in fields(self))

    def assign(self, descriptors: np.ndarray | LocalFeatures) -> np.ndarray:
        """The index of the word nearest each of the extractor's descriptors."""
        return self.nearest(self.project(descriptors))[0][:, 0]

    def project(
        self, descriptors: np.ndarray | LocalFeatures, views: tuple[Symmetry, ...] = ITSELF
    ) -> np.ndarray:
        """The extractor's descriptors as points in the space of `centres`.

        Each descriptor gives one point for each of the `views`, in a row, or with an `alignment`
        the point of its standard pose alone.
        """
        features = Precomputed().describe(descriptors)
        if not len(features):
            return np.empty((0, self.n_dims), np.float32)
        self._check_length(features.descriptors)
        if self.alignment:
            return self._project_aligned(features, self.alignment)[0]
        projection = self._projection(views)
        points = projection(features.descriptors) if projection else features.descriptors
        points = points.reshape(-1, self.n_dims)
        return self._with_offsets(points, features.places(views)) if self.position_scale else points

    def nearest(self, points: np.ndarray, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The `count` words nearest each point, and weights that sum to 1 for each point.

        Weights go as exp(−5 d² / s²), where s² is the mean squared distance d² within words.
        """
        check_count("count", count)
        try:
            return self._nearness.softmax(points, count, self._sharpness if count > 1 else 0.0)
        except FloatingPointError as error:
            raise _not_finite(self.extractor) from error

    def posteriors(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every word for each point, with its posterior under the Gaussian mixture."""
        check_finite(points, self.extractor)
        moved = points - self._origin
        weights = scipy.special.softmax(self._log_joint(np.hstack([moved, moved**2])), axis=1)
        return np.tile(np.arange(self.n_words, dtype=np.int32), (len(points), 1)), weights

    def statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """`variances` and `priors`, or an error where there are none."""
        if self.variances is None or self.priors is None:
            raise BovwError("Soft assignment and Fisher vectors need variances and priors.")
        return self.variances, self.priors

    @cached_property
    def inverse_deviations(self) -> np.ndarray:
        """1 / √variances, which standardises the distance of a point from a word."""
        return self.statistics()[0] ** -0.5

    def locate(
        self, features: LocalFeatures, views: tuple[Symmetry, ...] = ITSELF
    ) -> tuple[np.ndarray, np.ndarray]:
        """The points of `project`, and where each lies, as (2, n_points) fractions of the image."""
        if not self.alignment:
            return self.project(features, views), features.places(views)
        features.places()  # raises for bare descriptors
        self._check_length(features.descriptors)
        return self._project_aligned(features, self.alignment)

    def _with_offsets(self, points: np.ndarray, places: np.ndarray) -> np.ndarray:
        _write_offsets(places, float(self.position_scale), points)
        return points

    def _check_length(self, descriptors: np.ndarray) -> None:
        if descriptors.shape[1] != len(self._axes):
            raise BovwError(
                f"This vocabulary is for descriptors of {len(self._axes)} values, from "
                f"{self.extractor!r}, but these have {descriptors.shape[1]}."
            )

    def _project_aligned(
        self, features: LocalFeatures, alignment: Alignment
    ) -> tuple[np.ndarray, np.ndarray]:
        _, places, points = alignment.project(features, self._pose_projections, self.n_dims)
        return self._with_offsets(points, places) if self.position_scale else points, places

    def _projection(self, views: tuple[Symmetry, ...]) -> Affine | None:
        """The map to the points of all the `views`, or None where that would change nothing."""
        as_given = self.mean is None and self.components is None and not self.position_scale
        if as_given and views == ITSELF:
            return None
        if views not in self._projections:
            length = len(self._axes)
            others = (self.extractor.permutation(view, length) for view in views[1:])
            self._projections[views] = self._affine([np.arange(length), *others])
        return self._projections[views]

    def _affine(self, orders: Sequence[np.ndarray]) -> Affine:
        """Reordering, centring and PCA as one map, with a point for each of the `orders`."""
        bias = np.zeros(self.n_dims) if self.mean is None else -self.mean @ self._axes
        weights = np.hstack([self._axes[np.argsort(order)] for order in orders])
        return Affine(weights, np.tile(bias, len(orders)), self._is_rounded)

    @cached_property
    def _axes(self) -> np.ndarray:
        """The components, with empty columns where the position will be written."""
        spare = 2 if self.position_scale else 0
        axes = np.eye(self.n_dims - spare) if self.components is None else self.components
        return np.pad(axes.astype(np.float64), ((0, 0), (0, spare)))

    @cached_property
    def _pose_projections(self) -> Packed:
        assert self.alignment
        return stack([self._affine([order]).packed for order in self.alignment.orders])

    @property
    def _is_rounded(self) -> bool:
        return bool(self.alignment or self.settings.get("align"))

    @cached_property
    def _projections(self) -> dict[tuple[Symmetry, ...], Affine]:
        return {}

    @cached_property
    def _nearness(self) -> Affine:
        return Affine.nearness(self.centres, self._origin, self._is_rounded)

    @cached_property
    def _sharpness(self) -> float:
        variances, priors = self.statistics()
        return _SHARPNESS / float((priors[:, None] * variances).sum())

    @cached_property
    def _origin(self) -> np.ndarray:
        return local_origin(self.centres)

    @cached_property
    def _log_joint(self) -> Affine:
        variances, priors = (array.astype(np.float64) for array in self.statistics())
        centres = self.centres - self._origin
        weights = np.hstack([centres / variances, -0.5 / variances])
        constant = (centres**2 / variances + np.log(variances)).sum(axis=1)
        return Affine(weights.T, np.log(priors) - 0.5 * constant)


@brief_kernel
def _write_offsets(places: np.ndarray, scale: float, points: np.ndarray) -> None:
    for i in range(len(points)):
        points[i, -2], points[i, -1] = (places[0, i] - 0.5) * scale, (places[1, i] - 0.5) * scale


def check_finite(values: np.ndarray, extractor: Extractor) -> None:
    """Raise unless `values`, which come from the descriptors of `extractor`, are all numbers."""
    if not np.isfinite(values).all():
        raise _not_finite(extractor)


def _not_finite(extractor: Extractor) -> BovwError:
    return BovwError(
        f"Some descriptors of {extractor!r} hold NaN or infinity. Leave those patches out, "
        "or look for a division by zero on flat ones."
    )
