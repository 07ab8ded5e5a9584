"""The candidates of `bovw tune`. Each is a model that `bovw train` could be asked for."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import joblib

from bovw._errors import BovwError
from bovw.cli.settings import apply_settings, full_name, split_setting
from bovw.presets import CLASSIFIERS, make_model

Grid = dict[str, list[str]]

_CLASSIFIERS: list[Grid] = [
    {"classifier": ["linear"]},
    {"classifier": ["nb"], "alpha": ["1", "0.1"]},
    {"classifier": ["knn"], "metric": ["cosine", "hellinger"]},
]
_DENSE: list[Grid] = [{}, {"max_words": ["256"]}, {"pyramid_levels": ["1"]}]
_CLASSIC: list[Grid] = [{}, {"max_words": ["400"]}]
# The earlier of two equal candidates wins, so the quicker presets come first.
BUILT_IN: dict[str, list[Grid]] = {
    "fast": [{}],
    "dense": [encoder | classifier for encoder, classifier in product(_DENSE, _CLASSIFIERS)],
    "classic": [encoder | classifier for encoder, classifier in product(_CLASSIC, _CLASSIFIERS)],
    "accurate": [{}],
}
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(\[]*[)\]])")


class Choice(NamedTuple):
    preset: str
    classifier: str
    settings: list[str]
    model: Any

    def arguments(self) -> list[str]:
        """The options that make `bovw train` build this model."""
        settings = [word for setting in self.settings for word in ("--set", setting)]
        return ["--preset", self.preset, "--classifier", self.classifier, *settings]


def choices(presets: Sequence[str], grid: Sequence[str], seed: int) -> list[Choice]:
    """Each point of the user's `grid`, or else of the built-in one, for these presets."""
    if grid:
        grids = [_parse(grid, presets)]
    else:
        grids = [{"preset": [p]} | g for p in presets or BUILT_IN for g in BUILT_IN.get(p, [{}])]
    found: dict[Any, Choice] = {}
    for choice in (choice for one in grids for choice in _expand(one, seed)):
        found.setdefault(joblib.hash(choice.model), choice)
    return list(found.values())


def _parse(lines: Sequence[str], presets: Sequence[str]) -> Grid:
    grid = {"preset": list(presets)}
    for name, text in map(split_setting, lines):
        values = [value.strip() for value in _COMMA_OUTSIDE_BRACKETS.split(text)]
        grid.setdefault(name, []).extend(filter(None, values))
        if not grid[name]:
            raise BovwError(f"--grid {name} has no values. Write, for example, n_words=200,800.")
    return grid | {"preset": grid["preset"] or ["dense"]}


def _expand(grid: Grid, seed: int) -> Iterator[Choice]:
    """A parameter is varied in the models that have it, and is a mistake only if none does."""
    axes = {name: values for name, values in grid.items() if name not in ("preset", "classifier")}
    pairs, used = _possible(grid["preset"], grid.get("classifier", [None])), set()
    for (preset, classifier), values in product(pairs, product(*axes.values())):
        model, settings = make_model(preset, classifier, seed), []
        for name, value in zip(axes, values, strict=True):
            if _has(model, name):
                apply_settings(model, [f"{name}={value}"])
                settings.append(f"{name}={value}")
                used.add(name)
        yield Choice(preset, classifier or _classifier_of(model), settings, model)
    for name in axes.keys() - used:
        full_name(model, name)  # raises, with the names that there are


def _possible(presets: list[str], classifiers: Sequence[str | None]) -> list[tuple[str, Any]]:
    """Pairs such as naive Bayes on Fisher vectors are left out, unless that would drop a name."""
    pairs, refused = [], {}
    for pair in product(presets, classifiers):
        try:
            make_model(*pair)
            pairs.append(pair)
        except BovwError as error:
            refused[pair] = error
    for side in (0, 1):
        for pair, refusal in refused.items():
            if all(pair[side] != kept[side] for kept in pairs):
                raise refusal
    return pairs


def _classifier_of(model: Any) -> str:
    return next(name for name, kind in CLASSIFIERS.items() if isinstance(model[-1], kind))


def _has(model: Any, name: str) -> bool:
    ending = "__" + name.replace(".", "__").replace("-", "_")
    return any(f"__{key}".endswith(ending) for key in model.get_params())
