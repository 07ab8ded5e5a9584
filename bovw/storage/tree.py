"""Objects as a tree of JSON values, with their arrays set aside.

None, booleans, finite numbers, strings and lists stand for themselves. Anything else is a JSON
object whose "type" says what it is.
"""

import inspect
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bovw._errors import BovwError
from bovw.storage.objects import build, stored_name, take_apart

PLAIN_KINDS = "biufSUMm"  # the dtypes whose bytes are their whole meaning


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
        if isinstance(value, tuple | range) and not stored_name(value):
            is_step = len(value) == 2 and isinstance(value[0], str)
            where = f"{where}[{value[0]!r}]" if is_step else where
            return {"type": "tuple", "items": self._each(value, where)}
        if isinstance(value, dict):
            return {"type": "dict", "items": [self._each(pair, where) for pair in value.items()]}
        if isinstance(value, np.random.RandomState):
            return {"type": "random_state", "state": self.pack(value.get_state(), where)}
        return self._object(value, where)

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
            raise BovwError(f"Cannot save an array of {array.dtype}, at {where}. Use plain arrays.")
        number = self._numbers.setdefault(id(array), len(self.arrays))
        if number == len(self.arrays):
            self.arrays.append(array)
        return {"type": "scalar" if isinstance(value, np.generic) else "array", "number": number}

    def _object(self, value: Any, where: str) -> Any:
        from scipy import sparse

        from bovw._structure import best_model  # loading needs none of the modules behind this

        value = best_model(value)
        if sparse.issparse(value) and value.format in ("csr", "csc"):
            parts = self._each([value.data, value.indices, value.indptr], where)
            return {"type": value.format, "shape": list(map(int, value.shape)), "parts": parts}
        if (name := stored_name(value)) is None:
            raise _refusal(value, where)
        parameters, learned = take_apart(name, value, where)
        node = {
            "type": name,
            "parameters": self._fields(parameters, where),
            "learned": self._fields(learned, where),
        }
        # scikit-learn has a public way to set this, but none to read it.
        if output := getattr(value, "_sklearn_output_config", {}).get("transform"):
            node["output"] = output
        return node

    def _fields(self, fields: dict[str, Any], where: str) -> dict[str, Any]:
        return {key: self.pack(value, f"{where}.{key}") for key, value in fields.items()}


def _refusal(value: Any, where: str) -> BovwError:
    if inspect.isroutine(value) or isinstance(value, type | np.ufunc):
        return BovwError(
            f"Cannot save {value.__name__}, at {where}: a bovw file holds no code. Use it inside a "
            "step of your own, and pass that step's class to bovw.storage.register."
        )
    name = type(value).__name__
    return BovwError(
        f"Cannot save {name}, at {where}: a bovw file holds only the classes that it is told of. "
        f"Call bovw.storage.register({name}) before saving and before loading. If your own class "
        "can make this value again, leave it out with bovw.storage.Saved."
    )


@dataclass(frozen=True)
class Unpacker:
    """Turns JSON values back into what was packed."""

    array: Callable[[int], np.ndarray]  # reads an array by its number
    version: int  # of the file's format

    def unpack(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.unpack(item) for item in node]
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "float":
                return float(node["text"])
            case "tuple":
                return tuple(self.unpack(node["items"]))
            case "dict":
                return dict(self.unpack(node["items"]))
            case "array":
                return self.array(node["number"])
            case "scalar":
                return self.array(node["number"])[()]
            case "objects":
                return np.fromiter(self.unpack(node["items"]), object).reshape(node["shape"])
            case "csr" | "csc":
                return _sparse(node["type"], self.unpack(node["parts"]), node["shape"])
            case "random_state":
                generator = np.random.RandomState()
                generator.set_state(self.unpack(node["state"]))
                return generator
        return self._object(node)

    def _object(self, node: dict[str, Any]) -> Any:
        parameters, learned = self._fields(node["parameters"]), self._fields(node["learned"])
        built = build(node["type"], parameters, learned, self.version)
        if "output" in node:
            built.set_output(transform=node["output"])
        return built

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {key: self.unpack(value) for key, value in fields.items()}


def _sparse(layout: str, parts: list[np.ndarray], shape: list[int]) -> Any:
    from scipy import sparse

    matrix = getattr(sparse, f"{layout}_array")(tuple(parts), shape=tuple(shape))
    matrix.check_format()
    return matrix
