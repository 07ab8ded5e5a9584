"""The vocabularies of several encoders, kept together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from bovw._errors import BovwError
from bovw.vocabulary.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class VocabularySet:
    """The vocabularies of an `EncoderUnion`, one for each encoder that it runs.

    Attributes
    ----------
    members : tuple of Vocabulary
    names : tuple of str, or None
        The encoder that each belongs to. None means the union's first encoders, in order.
    """

    members: tuple[Vocabulary, ...]
    names: tuple[str, ...] | None = None

    @property
    def n_words(self) -> int:
        return sum(member.n_words for member in self.members)

    def by_name(self, encoders: Sequence[str]) -> dict[str, Vocabulary]:
        """Each member under the name of the one of these `encoders` that it belongs to."""
        names = self.names or encoders[: len(self.members)]
        if len(names) != len(self.members) or not set(names) <= set(encoders):
            raise BovwError(
                f"These {len(self.members)} vocabularies were built for other encoders than "
                f"{', '.join(encoders)}. Build them with the same preset or union."
            )
        return dict(zip(names, self.members, strict=True))

    def __sklearn_clone__(self) -> Self:
        return self
