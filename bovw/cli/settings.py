"""`--set NAME=VALUE`."""

import ast
import inspect
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from bovw._errors import BovwError

_WORDS = {"true": True, "false": False, "none": None}


def apply_settings(estimator: Any, settings: Iterable[str] | None) -> None:
    """Set each NAME=VALUE on `estimator`, in order."""
    for setting in settings or ():
        name, text = split_setting(setting)
        name = full_name(estimator, name)
        value = _extractor(text) if name.endswith("extractor") else parse_value(text)
        if name.endswith("scales") and isinstance(value, int | float):
            value = (value,)  # a list of one needs no comma
        estimator.set_params(**{name: value})


def check_parameters(model: Any, labels: Iterable[str]) -> None:
    """Fit copies of the steps after the encoder to a few made-up rows.

    A step checks its parameters in `fit`, which it reaches only when all the images are encoded.
    """
    import numpy as np
    from sklearn.base import clone

    classes = sorted(set(labels)) * 2
    rows = np.random.default_rng(0).random((len(classes), 8), np.float32)
    with warnings.catch_warnings(action="ignore"):  # they would be about the made-up rows
        clone(getattr(model, "estimator", model)[1:]).fit(rows, classes)


def parse_channels(text: str | None) -> tuple[int, ...] | None:
    """The value of --channels, as the parameter `channels` takes it."""
    if text is None:
        return None
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() for part in parts):
        raise BovwError(f"--channels takes numbers counted from 0, such as 0,1,2, not {text!r}.")
    return tuple(map(int, parts))


def split_setting(setting: str) -> tuple[str, str]:
    name, equals, text = (part.strip() for part in setting.partition("="))
    if not (name and equals and text):
        raise BovwError(f"Expected NAME=VALUE, such as n_words=800, not {setting!r}.")
    return name, text


def parse_value(text: str) -> Any:
    """A Python literal (`3`, `0.5`, `1,0.5`), or true, false or none, or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return _WORDS.get(text.lower(), text)


def full_name(estimator: Any, name: str) -> str:
    """The outermost parameter whose name ends in `name`: "step" for "encode__extractor__step"."""
    wanted = name.replace(".", "__").replace("-", "_")
    names = [key for key, value in estimator.get_params().items() if not _is_hidden(key, value)]
    found = [wanted] if wanted in names else [key for key in names if key.endswith(f"__{wanted}")]
    depth = min((key.count("__") for key in found), default=0)
    found = [key for key in found if key.count("__") == depth]  # a union's own, not its members'
    if len(found) == 1:
        return found[0]
    if found:
        meant = found if len(found) <= 3 else [found[0], f"one of {len(found) - 1} others"]
        raise BovwError(f"{name} could mean {' or '.join(meant)}. Give the full name.")
    short = sorted({key.rpartition("__")[2] for key in names})
    close = get_close_matches(wanted, names if "__" in wanted else short, n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise BovwError(f"This model has no parameter {name!r}. {hint}It has: {', '.join(short)}.")


def _is_hidden(key: str, value: Any) -> bool:
    """Objects, which no text can stand for, and what --jobs and --quiet decide."""
    last = key.rpartition("__")[2]
    if last in ("steps", "memory", "transform_input", "n_jobs", "verbose", "vocabulary"):
        return True
    return last != "extractor" and hasattr(value, "fit")


def _extractor(text: str) -> Any:
    from bovw import features

    public = (getattr(features, name) for name in features.__all__)
    kinds = {
        kind.__name__.lower(): kind
        for kind in public
        if isinstance(kind, type) and issubclass(kind, features.Extractor) and _needs_nothing(kind)
    }
    if (chosen := kinds.get(text.lower().removesuffix("()"))) is None:
        names = ", ".join(kind.__name__ for kind in kinds.values())
        raise BovwError(f"extractor must be one of {names}, not {text!r}.")
    return chosen()


def _needs_nothing(kind: type) -> bool:
    """Whether `kind()` makes a working object."""
    parameters = inspect.signature(kind).parameters.values()
    return not inspect.isabstract(kind) and all(p.default is not p.empty for p in parameters)
