"""Taking an object apart into its parameters and learned values, and building it again."""

import inspect
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from bovw._errors import BovwError
from bovw._saved import Saved
from bovw.storage import foreign, shapes
from bovw.storage.table import TYPES

FORMAT_VERSION = 2

Fields = dict[str, Any]


class UnknownNameError(Exception):
    """A type or a field that only a later release can have written."""


def stored_name(value: object) -> str | None:
    """The name of exactly this class. A subclass has none: it would come back as its parent."""
    for name, source in TYPES.items():
        if source.endswith(f":{type(value).__name__}") and resolve_name(source) is type(value):
            return name
    return None


def take_apart(name: str, value: Any, where: str) -> tuple[Fields, Fields]:
    """The parameters and the learned values of `value`, whose stored name is `name`."""
    saved = _declaration(name, type(value))
    parameters = {key: getattr(value, key) for key in saved.parameters or ()}
    learned = {
        key: getattr(value, key) for key in saved.learned + saved.optional if hasattr(value, key)
    }
    if learned and (missing := set(saved.learned) - learned.keys()):
        raise BovwError(f"{where} is only partly fitted (no {min(missing)}). Fit it again.")
    if name not in foreign.DECLARATIONS and (lost := _learned(value) - {*learned, *parameters}):
        raise BovwError(
            f"Cannot save the attribute {min(lost)}, at {where}. Add it to "
            f"{type(value).__name__}.saved, or delete it."
        )
    return parameters, learned


def build(name: str, parameters: Fields, learned: Fields, version: int) -> Any:
    """The object that `take_apart` was given, from a file of this format `version`."""
    if name not in TYPES:
        raise UnknownNameError(f"the type {name!r}")
    cls = resolve_name(TYPES[name])
    if version == 1:  # which left out the underscore
        learned = {f"{key}_": value for key, value in learned.items()}
    if version < FORMAT_VERSION and hasattr(cls, "upgrade_saved"):
        cls.upgrade_saved(version, parameters, learned)
    _check_names(name, _declaration(name, cls), parameters, learned)
    built = cls(**parameters)
    if learned:
        vars(built).update(learned)
        if check := getattr(cls, "check_saved", foreign.CHECKS.get(name)):
            check(built)
        elif not hasattr(cls, "saved"):
            shapes.check_shapes(name, built)
    return built


def _declaration(name: str, cls: type) -> Saved:
    older = Saved(tuple(shapes.LEARNED.get(name, "").split()))
    saved = foreign.DECLARATIONS.get(name) or getattr(cls, "saved", older)
    if saved.parameters is None:
        saved = replace(saved, parameters=tuple(inspect.signature(cls).parameters))
    if saved.learned:
        saved = replace(saved, optional=(*saved.optional, "feature_names_in_"))
    return saved


def _learned(value: Any) -> set[str]:
    names = getattr(value, "__dict__", ())
    return {name for name in names if name.endswith("_") and not name.startswith("_")}


def _check_names(name: str, saved: Saved, parameters: Fields, learned: Fields) -> None:
    unknown = parameters.keys() - set(saved.parameters or ())
    if unknown := unknown | (learned.keys() - {*saved.learned, *saved.optional}):
        raise UnknownNameError(f"{min(unknown)!r} in {name}")
    if learned and (missing := set(saved.learned) - learned.keys()):
        raise ValueError(f"{name} lacks {min(missing)}")
