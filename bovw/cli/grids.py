"""The candidates of `bovw tune`. Each is a model that `bovw train` could be asked for."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from bovw._errors import BovwError
from bovw.cli.settings import apply_settings, full_name, split_setting
from bovw.presets import make_model
from bovw.tuning.choices import Choice, built_in_choices, distinct

Grid = dict[str, list[str]]

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(\[]*[)\]])")


def train_options(choice: Choice, seed: int, channels: str | None) -> list[str]:
    """The options that make `bovw train` build this model."""
    settings = [word for setting in choice.settings for word in ("--set", setting)]
    options = ["--preset", choice.preset, "--classifier", choice.classifier, *settings]
    options += ["--channels", channels] if channels else []
    return options + (["--seed", str(seed)] if seed else [])


def choices(presets: Sequence[str], grid: Sequence[str], seed: int) -> list[Choice]:
    """Each point of the user's `grid`, or else of the built-in one, for these presets."""
    return (
        distinct(_expand(_parse(grid, presets), seed)) if grid else built_in_choices(presets, seed)
    )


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
        yield Choice(preset, settings, model)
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


def _has(model: Any, name: str) -> bool:
    ending = "__" + name.replace(".", "__").replace("-", "_")
    return any(f"__{key}".endswith(ending) for key in model.get_params())
