"""Objects as a tree of JSON values, with their arrays set aside.

None, booleans, finite numbers, strings and lists stand for themselves. Anything else is a JSON
object whose "type" says what it is.
"""

import math
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bovw._errors import BovwError
from bovw.storage.shapes import check_shapes
from bovw.storage.table import TYPES, stored_name

PLAIN_KINDS = "biufSUMm"  # the dtypes whose bytes are their whole meaning


class UnknownNameError(Exception):
    """A type or a field that only a later release can have written."""


class Packer:
    """Turns values into JSON values, and collects their `arrays`."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._numbers: dict[int, int] = {}

    def pack(self, value: Any, where: str) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return self._array(value, where)
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "text": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if isinstance(value, list):
            return self._each(value, where)
        if isinstance(value, tuple | range):
            is_step = len(value) == 2 and isinstance(value[0], str)
            where = f"{where}[{value[0]!r}]" if is_step else where
            return {"type": "tuple", "items": self._each(value, where)}
        if isinstance(value, dict):
            return {"type": "dict", "items": [self._each(pair, where) for pair in value.items()]}
        if isinstance(value, np.random.RandomState):
            return {"type": "random_state", "state": self.pack(value.get_state(), where)}
        return self._object(best_of(value), where)

    def _each(self, values: Iterable[Any], where: str) -> list[Any]:
        return [self.pack(value, where) for value in values]

    def _array(self, value: np.ndarray | np.generic, where: str) -> Any:
        if isinstance(value, np.str_):
            return str(value)
        array = np.asarray(value)
        if array.dtype.kind in "OT":
            items = self._each(array.ravel().tolist(), where)
            return {"type": "objects", "shape": list(array.shape), "items": items}
        if array.dtype.kind not in PLAIN_KINDS:
            raise _refusal(f"an array of {array.dtype}", where)
        number = self._numbers.setdefault(id(array), len(self.arrays))
        if number == len(self.arrays):
            self.arrays.append(array)
        return {"type": "scalar" if isinstance(value, np.generic) else "array", "number": number}

    def _object(self, value: Any, where: str) -> Any:
        from scipy import sparse

        if sparse.issparse(value) and value.format in ("csr", "csc"):
            parts = self._each([value.data, value.indices, value.indptr], where)
            return {"type": value.format, "shape": list(map(int, value.shape)), "parts": parts}
        if (name := stored_name(value)) is None:
            raise _refusal(getattr(value, "__name__", type(value).__name__), where)
        entry = TYPES[name]
        learned = {key: field for key, field in entry.attributes().items() if hasattr(value, field)}
        if learned and (missing := entry.attributes(optional=False).keys() - learned.keys()):
            raise BovwError(f"{where} is only partly fitted (no {min(missing)}). Fit it again.")
        if entry.source.startswith("bovw.") and (lost := _learned(value) - {*learned.values()}):
            raise _refusal(f"the attribute {min(lost)} (storage/table.py does not list it)", where)
        return {
            "type": name,
            "parameters": self._fields(value, {key: key for key in entry.parameter_names()}, where),
            "learned": self._fields(value, learned, where),
        }

    def _fields(self, value: Any, fields: dict[str, str], where: str) -> dict[str, Any]:
        return {
            key: self.pack(getattr(value, field), f"{where}.{field}")
            for key, field in fields.items()
        }


def _learned(value: Any) -> set[str]:
    return {name for name in vars(value) if name.endswith("_") and not name.startswith("_")}


def best_of(value: Any) -> Any:
    """A search's best estimator, or else `value` itself."""
    return getattr(value, "best_estimator_", value)


def _refusal(what: str, where: str) -> BovwError:
    return BovwError(
        f"Cannot save {what}, at {where}: a bovw file holds only types that load without running "
        "code. Use joblib.dump for this model, and load such files only from people you trust."
    )


def unpack(node: Any, array: Callable[[int], np.ndarray]) -> Any:
    """The value of a packed `node`. `array` reads an array by its number."""
    if isinstance(node, list):
        return [unpack(item, array) for item in node]
    if not isinstance(node, dict):
        return node
    match node["type"]:
        case "float":
            return float(node["text"])
        case "tuple":
            return tuple(unpack(node["items"], array))
        case "dict":
            return dict(unpack(node["items"], array))
        case "array":
            return array(node["number"])
        case "scalar":
            return array(node["number"])[()]
        case "objects":
            return np.fromiter(unpack(node["items"], array), object).reshape(node["shape"])
        case "csr" | "csc":
            return _sparse(node["type"], unpack(node["parts"], array), node["shape"])
        case "random_state":
            generator = np.random.RandomState()
            generator.set_state(unpack(node["state"], array))
            return generator
    return _build(node, array)


def _sparse(layout: str, parts: list[np.ndarray], shape: list[int]) -> Any:
    from scipy import sparse

    matrix = getattr(sparse, f"{layout}_array")(tuple(parts), shape=tuple(shape))
    matrix.check_format()
    return matrix


def _build(node: dict[str, Any], array: Callable[[int], np.ndarray]) -> Any:
    name, parameters, learned = node["type"], node["parameters"], node["learned"]
    if name not in TYPES:
        raise UnknownNameError(f"the type {name!r}")
    entry = TYPES[name]
    attributes = entry.attributes()
    if unknown := (parameters.keys() - entry.parameter_names()) | (learned.keys() - attributes):
        raise UnknownNameError(f"{min(unknown)!r} in {name}")
    if learned and (missing := entry.attributes(optional=False).keys() - learned.keys()):
        raise ValueError(f"{name} lacks {min(missing)}")
    built = entry.resolve()(**{key: unpack(value, array) for key, value in parameters.items()})
    for key, value in learned.items():
        setattr(built, attributes[key], unpack(value, array))
    if learned:
        check_shapes(name, built)
    return built
