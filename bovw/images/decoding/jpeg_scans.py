"""The structure of a JPEG file, for telling a harmless oddity from lost data.

A file is a series of segments, each behind a two-byte marker. The coded pixels follow the
segments that start a scan, and may be divided by restart markers, numbered 0 to 7 in a cycle.
"""

import re
from collections.abc import Iterator

from bovw.images.decoding.opened import cut_short

SCAN = 0xDA
PROGRESSIVE = {0xC2, 0xCA}
FRAMES = {0xC0, 0xC1, 0xC3, 0xC9, 0xCB, *PROGRESSIVE}

_END, _FIRST_RESTART = 0xD9, 0xD0
_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd8]")
_RESTART = re.compile(rb"\xff([\xd0-\xd7])")


def padded(data: bytes, filler: bytes) -> bytes:
    """A tidy copy with an end marker, and `filler` wherever a run of coded pixels ends."""
    parts = list(_parts(data))
    if not _has_every_scan([segment for segment, _ in parts]):
        raise cut_short()
    body = (s + (_pad_scan(after, filler) if s[1] == SCAN else b"") for s, after in parts)
    return b"\xff\xd8" + b"".join(body) + b"\xff\xd9"


def _parts(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each segment, with the bytes between it and the next."""
    marker = _MARKER.search(data, 2)
    while marker and data[marker.start() + 1] != _END:
        start = marker.start()
        stop = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if not start + 4 <= stop <= len(data):
            return
        marker = _MARKER.search(data, stop)
        yield data[start:stop], data[stop : marker.start() if marker else None].rstrip(b"\xff")


def _pad_scan(coded: bytes, filler: bytes) -> bytes:
    pieces = _RESTART.split(coded)
    runs, found = pieces[::2], b"".join(pieces[1::2])
    due = bytes(_FIRST_RESTART + n % 8 for n in range(len(runs)))
    if found != due[:-1]:
        raise cut_short()
    # One more run follows the last, in case the file was cut just before a restart.
    ends = (filler + bytes([0xFF, number]) for number in due)
    return b"".join(run + end for run, end in zip(runs, ends, strict=True)) + filler


def _has_every_scan(segments: list[bytes]) -> bool:
    """Whether the scans bring all 64 coefficients of each component to their last bit."""
    frame = next((segment for segment in segments if segment[1] in FRAMES), None)
    if frame is None:
        return False
    done: set[tuple[int, int]] = set()
    for scan in (segment for segment in segments if segment[1] == SCAN):
        first, last, bits = scan[-3:] if frame[1] in PROGRESSIVE else (0, 63, 0)
        if bits % 16 == 0:
            done |= {(component, k) for component in scan[5:-3:2] for k in range(first, last + 1)}
    return len(done) >= 64 * len(set(frame[10::3]))
