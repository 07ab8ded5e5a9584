"""The models that `tune` tries unless it is given others."""

from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple

import joblib
from sklearn.pipeline import Pipeline

from bovw.presets import CLASSIFIERS, make_model

Variant = tuple[str | None, dict[str, Any]]  # a classifier, and parameters by their full names

_CLASSIFIERS: list[Variant] = [
    ("linear", {}),
    *(("nb", {"classify__alpha": alpha}) for alpha in (1, 0.1)),
    *(("knn", {"classify__metric": metric}) for metric in ("cosine", "hellinger")),
]


def _with_each_classifier(*encoders: dict[str, Any]) -> list[Variant]:
    return [(name, encoder | own) for encoder, (name, own) in product(encoders, _CLASSIFIERS)]


# The earlier of two equal candidates wins, so the quicker presets come first.
BUILT_IN: dict[str, list[Variant]] = {
    "fast": [(None, {})],
    "dense": _with_each_classifier({}, {"encode__max_words": 256}, {"encode__pyramid_levels": 1}),
    "classic": _with_each_classifier({}, {"encode__max_words": 400}),
    "accurate": [(None, {})],
}


class Choice(NamedTuple):
    """An unfitted `model`, and how it is made: a preset, with `settings` such as "alpha=0.1"."""

    preset: str
    settings: list[str]
    model: Pipeline

    @property
    def classifier(self) -> str:
        return next(name for name, kind in CLASSIFIERS.items() if type(self.model[-1]) is kind)


def built_in_choices(presets: Iterable[str] = (), random_state: int = 0) -> list[Choice]:
    """The grid of `bovw tune`.

    Parameters
    ----------
    presets : iterable of str, default=()
        Only these presets. Empty means `fast`, `dense`, `classic` and `accurate`.
    random_state : int, default=0

    Returns
    -------
    list of Choice
        Each has a `preset`, a `classifier`, `settings` and an unfitted `model`.

    Examples
    --------
    >>> choice = built_in_choices(["classic"])[2]
    >>> choice.classifier, choice.settings
    ('nb', ['alpha=0.1'])
    """
    return distinct(
        Choice(
            preset,
            [f"{name.rpartition('__')[2]}={value}" for name, value in parameters.items()],
            make_model(preset, classifier, random_state).set_params(**parameters),
        )
        for preset in list(presets) or BUILT_IN
        for classifier, parameters in BUILT_IN.get(preset, [(None, {})])
    )


def distinct(choices: Iterable[Choice]) -> list[Choice]:
    """The first choice of each model."""
    found: dict[Any, Choice] = {}
    for choice in choices:
        found.setdefault(joblib.hash(choice.model), choice)
    return list(found.values())
