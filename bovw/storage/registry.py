"""The classes of users that may be saved and loaded."""

import inspect
import warnings
from functools import partial
from typing import Any

from bovw._errors import BovwError

PREFIX = "registered:"  # so that no name that bovw takes later can clash with a user's

CLASSES: dict[str, type] = {}
NAMES: dict[type, str] = {}


def register(cls: Any = None, *, name: str | None = None) -> Any:
    """Let `bovw.save` and `bovw.load` handle a class of your own, such as an extractor or a step.

    The file holds the class's name, its constructor's parameters and its other attributes, but no
    code. A program that loads the file must therefore register the class too. For the commands,
    name the module that does so: `bovw --import my_steps.py predict ...`.

    Parameters
    ----------
    cls : class
        Its constructor stores each parameter under the same name, as in scikit-learn. To keep
        only some attributes, or to check them on loading, declare `saved`: see `Saved`.
    name : str, optional
        What files call the class. The default is the class's own name, so give the old one here
        when you rename it.

    Returns
    -------
    cls : class
        The class itself, so that `@register` and `@register(name=...)` work as decorators.

    Notes
    -----
    Attributes may be numbers, text, arrays, sparse matrices, lists, tuples, dictionaries and other
    objects that can be saved, but not functions. You may register a class of another library, but
    the file then lasts only while that class keeps the same attributes.

    Examples
    --------
    >>> from sklearn.base import BaseEstimator, TransformerMixin
    >>> @register
    ... class Centre(TransformerMixin, BaseEstimator):
    ...     def fit(self, X, y=None):
    ...         self.mean_ = X.mean(axis=0)
    ...         return self
    ...
    ...     def transform(self, X):
    ...         return X - self.mean_
    """
    if cls is None:
        return partial(register, name=name)
    _check_class(cls)
    key = PREFIX + (name or cls.__name__)
    if repr(CLASSES.get(key, cls)) != repr(cls):  # a notebook cell that runs again is no clash
        message = f"{cls} now loads in place of {CLASSES[key]}. Register one under another name=."
        warnings.warn(message, stacklevel=2)
    CLASSES[key], NAMES[cls] = cls, key
    return cls


def _check_class(cls: Any) -> None:
    if not isinstance(cls, type):
        raise BovwError(f"register takes a class, such as register(MyStep), not {cls!r:.60}.")
    for parameter in inspect.signature(cls).parameters.values():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise BovwError(
                f"{cls.__name__} cannot be rebuilt from a file, because its constructor takes "
                f"{parameter}. Give each parameter a name of its own."
            )
