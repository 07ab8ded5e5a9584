"""What `explain` returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bovw.encoding import Evidence
from bovw.images import Intensity, Picture, load_picture
from bovw.images.picture import Mapped


class Word(NamedTuple):
    number: int
    share: float
    patches: np.ndarray  # (n, 3): x, y and size of each place where it occurs, the strongest first


class Neighbor(NamedTuple):
    """One of the training rows that are nearest to an image."""

    position: int  # of its image among the training images
    view: int  # above 0 for a changed copy that `Augmented` made
    label: Any
    distance: float
    image: Any  # None unless `training_images` were given
    words: list[Word]  # those that the two share most, with their patches in the query
    own_patches: dict[int, np.ndarray]  # and, by word, in the neighbour's image


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `explain` found: `evidence.shares.sum() + bias` is `score`.

    Attributes
    ----------
    image, image_size
        The image as it was given, and its (width, height).
    label, against
        The class that is explained, and the one that it is compared with, or None.
    probability : float or None
        That of `label`.
    prediction
        The model's own answer.
    score, bias : float
    evidence : Evidence
        Each patch's `positions`, `sizes`, `words` and `shares`, and the `word_shares`. The patches
        of a linear pixel model are its pixels. KNN on pixels has only neighbours to show.
    neighbors : list of Neighbor
        Nearest first. Empty unless the classifier is KNN.
    notes : list of str
        What a reader needs in order to read the rest correctly.
    intensity : Intensity
        The channels and the range in which the model reads images, and plots show them.
    """

    image: Any
    image_size: tuple[int, int]
    label: Any
    against: Any
    probability: float | None
    prediction: Any
    score: float
    bias: float
    evidence: Evidence
    neighbors: list[Neighbor]
    notes: list[str]
    intensity: Intensity

    def __repr__(self) -> str:
        return f"<Explanation of {self.label!r}: score {self.score:.3g}>"

    def picture(self, image: Any, max_side: int | None = None) -> Picture:
        """The explained `image`, or that of a neighbour, as the model sees it."""
        return load_picture(Mapped(image, self.intensity), max_side)

    def top_words(self, count: int = 8) -> list[Word]:
        """The words that speak most for the class, then a quarter that speak most against it."""
        shares = self.evidence.word_shares
        helpful, harmful = (best_words(self.evidence, merit, count) for merit in (shares, -shares))
        harmful = harmful[: max(count // 4, count - len(helpful))]
        return helpful[: count - len(harmful)] + harmful[::-1]


def best_words(evidence: Evidence, merit: np.ndarray, count: int) -> list[Word]:
    """The best by `merit`, of the words that have a patch to show."""
    merit = merit * np.isin(np.arange(len(merit)), evidence.words)
    frames = np.column_stack([evidence.positions, evidence.sizes])
    strongest = np.argsort(-abs(evidence.shares), kind="stable")
    frames, words = frames[strongest], evidence.words[strongest]
    best = np.argsort(-merit, kind="stable")[:count].tolist()
    return [
        Word(n, float(evidence.word_shares[n]), frames[words == n]) for n in best if merit[n] > 0
    ]
