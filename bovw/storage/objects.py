"""Taking an object apart into its parameters and learned values, and building it again."""

import inspect
from collections.abc import Iterable
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from bovw._errors import BovwError
from bovw._saved import Saved
from bovw.storage import foreign, registry
from bovw.storage.table import TYPES

FORMAT_VERSION = 2

Fields = dict[str, Any]

_SETTINGS_OF_SKLEARN = ("_sklearn_output_config", "_metadata_request", "_skl_callbacks")


class UnknownNameError(Exception):
    """A type or a field that only a later release can have written."""


class UnregisteredError(Exception):
    """The name of a user's class that this program has not registered."""


def stored_name(value: object) -> str | None:
    """The name of exactly this class. A subclass has none: it would come back as its parent."""
    for name, source in TYPES.items():
        if source.endswith(f":{type(value).__name__}") and resolve_name(source) is type(value):
            return name
    return registry.NAMES.get(type(value))


def take_apart(name: str, value: Any, where: str) -> tuple[Fields, Fields]:
    """The parameters and the learned values of `value`, whose stored name is `name`."""
    attributes = getattr(value, "__dict__", ())
    saved = _declaration(name, type(value), attributes)
    if absent := [key for key in saved.parameters or () if not hasattr(value, key)]:
        raise BovwError(f"Cannot save {where}: its constructor must set self.{absent[0]}.")
    parameters = {key: getattr(value, key) for key in saved.parameters or ()}
    learned = {
        key: getattr(value, key) for key in saved.learned + saved.optional if hasattr(value, key)
    }
    if learned and (missing := set(saved.learned) - learned.keys()):
        raise BovwError(f"{where} is only partly fitted (no {min(missing)}). Fit it again.")
    lost = _learned(attributes) - {*learned, *parameters}
    if lost and name not in foreign.DECLARATIONS:
        raise BovwError(
            f"Cannot save the attribute {min(lost)}, at {where}. Add it to "
            f"{type(value).__name__}.saved, or drop its final underscore if it need not be kept."
        )
    return parameters, learned


def build(name: str, parameters: Fields, learned: Fields, version: int) -> Any:
    """The object that `take_apart` was given, from a file of this format `version`."""
    cls = _class_named(name)
    if version == 1:  # which left out the underscore
        learned = {f"{key}_": value for key, value in learned.items()}
    if version < FORMAT_VERSION and hasattr(cls, "upgrade_saved"):
        cls.upgrade_saved(version, parameters, learned)
    _check_names(name, _declaration(name, cls, learned), parameters, learned)
    built = cls(**parameters)
    if learned:
        vars(built).update(learned)
        if check := getattr(cls, "check_saved", foreign.CHECKS.get(name)):
            check(built)
    return built


def _class_named(name: str) -> Any:
    if name in TYPES:
        return resolve_name(TYPES[name])
    if name in registry.CLASSES:
        return registry.CLASSES[name]
    if name.startswith(registry.PREFIX):
        raise UnregisteredError(name.removeprefix(registry.PREFIX))
    raise UnknownNameError(f"the type {name!r}")


def _declaration(name: str, cls: type, attributes: Iterable[str]) -> Saved:
    """What to keep of an object that has these `attributes`."""
    saved = foreign.DECLARATIONS.get(name) or getattr(cls, "saved", Saved())
    if saved.parameters is None:
        saved = replace(saved, parameters=tuple(inspect.signature(cls).parameters))
    if saved.learned:
        saved = replace(saved, optional=(*saved.optional, "feature_names_in_"))
    if name in registry.CLASSES:
        saved = replace(saved, optional=(*saved.optional, *_undeclared(cls, saved, attributes)))
    return saved


def _undeclared(cls: type, saved: Saved, attributes: Iterable[str]) -> list[str]:
    """A user's class that declares nothing keeps all its state, so that none is lost in silence."""
    if "saved" in vars(cls):
        return []
    state = _learned(attributes) if hasattr(cls, "saved") else set(attributes)  # as in a subclass
    state -= {*_SETTINGS_OF_SKLEARN, *(saved.parameters or ())}
    # A file may not put data in the place of a method, and a cached property makes itself anew.
    return sorted(key for key in state if not hasattr(getattr(cls, key, None), "__get__"))


def _learned(attributes: Iterable[str]) -> set[str]:
    return {name for name in attributes if name.endswith("_") and not name.startswith("_")}


def _check_names(name: str, saved: Saved, parameters: Fields, learned: Fields) -> None:
    unknown = parameters.keys() - set(saved.parameters or ())
    if unknown := unknown | (learned.keys() - {*saved.learned, *saved.optional}):
        raise UnknownNameError(f"{min(unknown)!r} in {name}")
    if learned and (missing := set(saved.learned) - learned.keys()):
        raise ValueError(f"{name} lacks {min(missing)}")
