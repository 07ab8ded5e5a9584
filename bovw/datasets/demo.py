"""A small labelled data set that is drawn, not downloaded."""

import colorsys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bovw._checks import check_count
from bovw._errors import BovwError

Colour = tuple[float, ...]

_INK, _CREAM, _GOLD = (38.0, 34.0, 52.0), (252.0, 247.0, 232.0), (250.0, 200.0, 70.0)
_OVERSAMPLING = 2


def make_demo_dataset(
    folder: str | Path | None = None,
    n_train: int = 30,
    n_test: int = 20,
    size: int = 160,
    random_state: int = 0,
    *,
    force: bool = False,
) -> Path:
    """Draw `train/<class>/*.png` and `test/<class>/*.png`, and return the folder that holds them.

    Each picture shows one of six things, in any colour, place, size, direction and light, on a
    cluttered ground. Each has a seed of its own, so the two splits share nothing.

    Parameters
    ----------
    folder : str or Path, optional
        By default a temporary one is made, for you to delete.
    n_train, n_test : int, default=30 and 20
        Images for each class.
    size : int, default=160
        The side of an image, in pixels.
    random_state : int, default=0
        The same seed draws the same pictures.
    force : bool, default=False
        Write even if `train` or `test` already holds other files than these very pictures.

    Returns
    -------
    folder : Path

    Examples
    --------
    >>> folder = make_demo_dataset(n_train=1, n_test=0, size=16)
    >>> sorted(path.name for path in folder.glob("train/*"))
    ['beetle', 'fish', 'flower', 'kite', 'leaf', 'snail']
    """
    check_count("n_train", n_train)
    check_count("n_test", n_test, least=0)
    check_count("size", size, least=16)
    check_count("random_state", random_state, least=0)
    root = Path(tempfile.mkdtemp(prefix="bovw-demo-") if folder is None else folder).expanduser()
    splits = {"train": n_train, "test": n_test}
    files = {root / name: png for name, png in _files(splits, size, random_state)}
    for split in () if force else splits:
        _refuse_other_files(root / split, files)
    for path, png in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(png)
    return root


def _files(splits: dict[str, int], size: int, seed: int) -> Iterator[tuple[str, bytes]]:
    for part, (split, count) in enumerate(splits.items()):
        for kind, (name, motif) in enumerate(_MOTIFS.items()):
            for number in range(count):
                pixels = _picture(motif, size, np.random.default_rng([seed, part, kind, number]))
                png = cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1]
                yield f"{split}/{name}/{name}_{number:03}.png", png.tobytes()


def _refuse_other_files(folder: Path, ours: dict[Path, bytes]) -> None:
    """Drawings must neither replace somebody's photos nor be mixed in with them."""
    for path in (folder, *folder.rglob("[!.]*")):
        if path.is_file() and (path not in ours or path.read_bytes() not in (b"", ours[path])):
            raise BovwError(
                f"{folder} exists already and holds other files, such as {path.name}. Choose "
                "another folder for the demo images, or pass --force (force=True in Python)."
            )


class _Pen:
    """Draws in a motif's own plane: points are complex numbers, mostly within the unit circle."""

    def __init__(self, canvas: np.ndarray, centre: complex, axis: complex) -> None:
        self.canvas, self.centre, self.axis = canvas, centre, axis

    def _pixels(self, points: Any) -> list[np.ndarray]:
        placed = self.centre + self.axis * np.asarray(points, complex)
        return [placed.view(float).reshape(-1, 2).round().astype(np.int32)]

    def line(self, points: Any, colour: Colour = _INK, width: float = 0.03) -> None:
        thickness = max(1, round(width * abs(self.axis)))
        cv2.polylines(self.canvas, self._pixels(points), False, colour, thickness)

    def fill(self, points: Any, colour: Colour, outline: bool = True) -> None:
        cv2.fillPoly(self.canvas, self._pixels(points), colour)
        if outline:
            self.line([*points, points[0]])


def _turns(count: int, total: float = 1) -> np.ndarray:
    return np.exp(2j * np.pi * total * np.arange(count) / count)


def _oval(centre: complex, length: float, width: float | None = None) -> np.ndarray:
    circle = _turns(36)
    return centre + length * circle.real + 1j * (width or length) * circle.imag


def _colour(hue: float, saturation: float, value: float) -> Colour:
    return tuple(255 * part for part in colorsys.hsv_to_rgb(hue % 1, saturation, value))


def _flower(pen: _Pen, body: Colour, trim: Colour, rng: np.random.Generator) -> None:
    petals = _turns(int(rng.integers(11, 16)))
    for turn in petals:
        pen.fill(_oval(0.6, 0.4, 0.12) * turn, body)
    for turn in petals * np.sqrt(petals[1]):
        pen.fill(_oval(0.42, 0.26, 0.07) * turn, trim)
    pen.fill(_oval(0, 0.24), _GOLD)


def _beetle(pen: _Pen, body: Colour, trim: Colour, rng: np.random.Generator) -> None:
    for side in (1j, -1j):
        for x in (-0.45, -0.05, 0.35):
            pen.line([x, x * 1.2 + 0.8 * side, x * 1.7 + 0.92 * side], width=0.05)
        pen.line([0.7, 0.95 + 0.15 * side, 1.02 + 0.32 * side])
    pen.fill(_oval(0.6, 0.28, 0.34), _INK)
    pen.fill(_oval(-0.1, 0.76, 0.68), body)
    pen.line([-0.85, 0.65])
    for spot in (0.34 + 0.2j, 0.08 + 0.47j, -0.05 + 0.16j, -0.32 + 0.43j, -0.55 + 0.17j):
        radius = rng.uniform(0.06, 0.11)
        pen.fill(_oval(spot, radius), _INK)
        pen.fill(_oval(spot.conjugate(), radius), _INK)


def _fish(pen: _Pen, body: Colour, trim: Colour, rng: np.random.Generator) -> None:
    pen.fill([-0.5, -1.05 + 0.45j, -0.92, -1.05 - 0.45j], trim)
    pen.fill([0.45 - 0.4j, -0.2 - 0.78j, -0.2 + 0.72j, 0.35 + 0.4j], trim)
    pen.fill(_oval(0.15, 0.82, 0.54), body)
    radius = rng.uniform(0.085, 0.11)
    for column, x in enumerate(np.arange(-0.42, 0.5, 1.4 * radius)):
        for y in (np.arange(-3, 4) + column % 2 / 2) * 2 * radius:
            if ((x - 0.15) / 0.72) ** 2 + (y / 0.46) ** 2 < 1:
                pen.line(x + 1j * y + radius * 1j * _turns(9, 0.56))
    pen.fill(_oval(0.68 - 0.1j, 0.1), _CREAM)
    pen.fill(_oval(0.7 - 0.1j, 0.03), _INK)


def _leaf(pen: _Pen, body: Colour, trim: Colour, rng: np.random.Generator) -> None:
    def edge(x: Any) -> Any:
        return x + 0.58j * np.sin(np.pi * ((x + 0.8) / 1.85) ** 0.8)

    rim = edge(np.linspace(-0.8, 1.05, 30))
    pen.fill(rim, body)
    pen.fill(rim.conj(), trim)
    for x in np.linspace(-0.75, 0.6, int(rng.integers(7, 11))):
        pen.line([edge(x + 0.3), x, np.conj(edge(x + 0.3))])
    pen.line([-1.1 + 0.08j, -0.8, 1.0], width=0.045)


def _snail(pen: _Pen, body: Colour, trim: Colour, rng: np.random.Generator) -> None:
    for tip in (0.78 - 0.3j, 1.06 - 0.22j):
        pen.line([0.85 + 0.2j, tip])
        pen.fill(_oval(tip, 0.04), _INK)
    pen.fill([-1.05 + 0.75j, -0.5 + 0.4j, 0.6 + 0.35j, 0.8 + 0.05j, 1.02 + 0.2j, 0.8 + 0.75j], trim)
    pen.fill(_oval(-0.1 - 0.1j, 0.72), body)
    coil = np.linspace(0.02, 0.72, 160) * _turns(160, rng.uniform(3.5, 5))
    pen.line(coil - 0.1 - 0.1j, width=0.045)


def _kite(pen: _Pen, body: Colour, trim: Colour, rng: np.random.Generator) -> None:
    tail = np.linspace(0, 1, 20)
    pen.line(-0.8 - 0.35 * np.sin(3 * tail) + 0.8j * tail)
    count = int(rng.integers(5, 8))
    u, v = np.meshgrid(*[np.linspace(0, 1, count + 1)] * 2)
    mesh = -0.85 + u * (1.1 + 0.72j) + v * (1.1 - 0.72j) - 0.35 * u * v
    for i, j in np.ndindex(count, count):
        corners = mesh[[i, i + 1, i + 1, i], [j, j, j + 1, j + 1]]
        pen.fill(corners, _CREAM if (i + j) % 2 else body)


_MOTIFS = {
    "beetle": _beetle,
    "fish": _fish,
    "flower": _flower,
    "kite": _kite,
    "leaf": _leaf,
    "snail": _snail,
}


def _picture(motif: Callable[..., None], size: int, rng: np.random.Generator) -> np.ndarray:
    side, hue = size * _OVERSAMPLING, rng.random()
    canvas = _ground(side, hue + rng.uniform(0.3, 0.7), rng)
    radius = side * rng.uniform(0.3, 0.47)
    centre = complex(*rng.uniform(0.85 * radius, side - 0.85 * radius, 2))
    if rng.random() < 0.25:  # a bystander, of any class, in the emptiest corner
        corner = complex(
            *(side * (0.2 if x > side / 2 else 0.8) for x in (centre.real, centre.imag))
        )
        other = list(_MOTIFS.values())[rng.integers(len(_MOTIFS))]
        _draw(other, canvas, corner, 0.7 * radius, hue + 0.15, rng)
    _draw(motif, canvas, centre, radius, hue, rng)
    _scatter(canvas, 3, hue + 0.5, rng)
    return _light(cv2.resize(canvas, (size, size), interpolation=cv2.INTER_AREA), rng)


def _draw(
    motif: Callable[..., None],
    canvas: np.ndarray,
    centre: complex,
    radius: float,
    hue: float,
    rng: np.random.Generator,
) -> None:
    pen = _Pen(canvas, centre, radius * np.exp(1j * rng.uniform(-0.7, 0.7)))
    motif(pen, _colour(hue, rng.uniform(0.45, 0.7), 0.92), _colour(hue + 0.07, 0.35, 1), rng)


def _ground(side: int, hue: float, rng: np.random.Generator) -> np.ndarray:
    value = rng.uniform(0.85, 1)
    washes = [_colour(hue + rng.normal(0, 0.05), rng.uniform(0.05, 0.3), value) for _ in range(9)]
    canvas = cv2.resize(np.array(washes, np.uint8).reshape(3, 3, 3), (side, side))
    _scatter(canvas, int(rng.integers(12, 28)), hue, rng)
    return canvas


def _scatter(canvas: np.ndarray, count: int, hue: float, rng: np.random.Generator) -> None:
    """Pebbles, rings, twigs and confetti, which belong to no class."""
    side = len(canvas)
    for _ in range(count):
        axis = side * rng.uniform(0.025, 0.08) * np.exp(2j * np.pi * rng.random())
        pen = _Pen(canvas, complex(*rng.uniform(0, side, 2)), axis)
        colour = _colour(hue + rng.normal(0, 0.08), rng.uniform(0.1, 0.5), rng.uniform(0.55, 1))
        match rng.integers(4):
            case 0:
                pen.fill(_oval(0, 1, 0.7), colour, outline=False)
            case 1:
                pen.line(_turns(24, 1.05), colour, 0.2)
            case 2:
                pen.line([-2, 0.3j, 2], colour, 0.2)
            case _:
                pen.fill(_turns(int(rng.integers(3, 6))), colour, outline=False)


def _light(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    corners = rng.uniform(0.85, 1.08, (2, 2, 1)) * rng.uniform(0.97, 1.03, 3)
    gains = cv2.resize(corners.astype(np.float32), pixels.shape[:2])
    return cv2.convertScaleAbs(pixels * gains)
