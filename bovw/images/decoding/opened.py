"""What every decoder gives."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Self

from bovw._errors import UnreadableImageError
from bovw.images.frame import Frame
from bovw.images.limits import T, within_memory_budget

# Without a handler, Python prints these libraries' remarks on odd files to the terminal.
for _library in ("tifffile", "imagecodecs", "PIL"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(slots=True)
class Opened:
    """An image whose header has been read and checked, but not yet its pixels."""

    decode: Callable[[], Frame]
    n_bytes: int = 0  # about how much memory the decoded samples take
    plain_channels: int = 0  # 1 or 3 if the header shows 8-bit grey or RGB, and nothing more
    file: IO[bytes] | None = None  # is closed at the end of a `with` block

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.file is not None:
            self.file.close()

    def use(self, shrink: Callable[[Frame], T]) -> T:
        """Decode, and `shrink` the frame to something small before another large one is begun."""
        return within_memory_budget(self.n_bytes, lambda: shrink(self.decode()))


def cut_short() -> UnreadableImageError:
    return UnreadableImageError("the file ends before the image does, or is damaged. Replace it.")
