"""`bovw info`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from bovw.cli import options
from bovw.cli.output import print_json, print_table

File = Annotated[Path, Argument(metavar="FILE", help="A saved model, vocabulary or index.")]

_UNSHOWN = ("estimator", "encoders", "steps", "transformer_list", "vocabulary", "n_jobs", "verbose")


def command(file: File, format: options.Report = options.ReportFormat.table) -> None:
    """Show what a saved file holds, and what its data chose."""
    from bovw.storage import load, read_metadata, read_summary

    held, metadata = load(file), read_metadata(file)
    facts = read_summary(file)._asdict() | {"bytes": file.expanduser().stat().st_size}
    facts |= _contents(held)
    if isinstance(training := metadata.get("training"), dict) and "hashes" in training:
        facts["training_images"] = len(metadata.pop("training")["hashes"])
    if format == "json":
        print_json(facts | {"metadata": metadata})
    else:
        print_table(_lines(facts | {"metadata": metadata}))


def _contents(held: Any) -> dict[str, Any]:
    from bovw._structure import walk
    from bovw.vocabulary import Vocabulary, VocabularySet

    if isinstance(held, Vocabulary):
        return _vocabulary(held) | {"settings": held.settings}
    if isinstance(held, VocabularySet):
        return _vocabulary(held)
    facts: dict[str, Any] = {"steps": dict(_steps(held))}
    if encoders := [part for _, part in walk(held) if hasattr(part, "vocabulary_")]:
        facts |= _vocabulary(encoders[0].vocabulary_)
    if hasattr(held, "classes_"):
        facts["classes"] = held.classes_.tolist()
        facts |= _learned(held)
    if hasattr(held, "ids_"):
        facts["images"] = len(held.ids_)
    return facts


def _vocabulary(vocabulary: Any) -> dict[str, Any]:
    if hasattr(vocabulary, "members"):
        return {"words": vocabulary.n_words, "vocabularies": len(vocabulary.members)}
    return {
        "words": vocabulary.n_words,
        "dimensions": vocabulary.n_dims,
        "extractor": _spelled(vocabulary.extractor),
    }


def _steps(held: Any) -> Iterator[tuple[str, str]]:
    """A line for each estimator. A union's members get their own, or one would fill the screen."""
    from bovw._structure import augmentation, members, walk

    if wrapper := augmentation(held):
        yield "wrapper", _outline(wrapper)
        held = members(wrapper)[0][1]
    for path, part in walk(held):
        if path or not members(part):
            yield ".".join(path) or "estimator", (_outline if members(part) else _spelled)(part)


def _outline(step: Any) -> str:
    """Its class and its own parameters, without the estimators inside it."""
    own = step.get_params(deep=False).items()
    shown = [f"{key}={value!r}" for key, value in own if key not in _UNSHOWN and value is not None]
    return f"{type(step).__name__}({', '.join(shown)})"


def _learned(model: Any) -> dict[str, Any]:
    """What the data decided, and how far the model can be trusted."""
    from bovw import BovwError, evaluate_held_out
    from bovw._structure import choices, steps, walk
    from bovw.cli.scores import prices
    from bovw.evaluation.predictions import knows_novelty

    facts: dict[str, Any] = {"chosen": {}, "novelty": knows_novelty(model)}
    for _, part in walk(model):
        facts["chosen"] |= choices(part)
    if intensity := getattr(steps(model)[0], "intensity_", None):
        read = {"channels": intensity.channels, "intensity_ranges": intensity.ranges}
        facts |= {name: value for name, value in read.items() if value}
    estimate = None
    with suppress(BovwError):
        estimate = evaluate_held_out(model)
        facts["held_out_balanced_accuracy"] = estimate.balanced_accuracy
    return facts | prices(steps(model)[-1], estimate)


def _spelled(step: Any) -> str:
    """Its class and the parameters that are not at their defaults, on one line."""
    text = step.__repr__(N_CHAR_MAX=10_000) if hasattr(step, "get_params") else str(step)
    return " ".join(text.split())


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in facts.items():
        if name in ("steps", "settings", "metadata"):
            yield from ((key, f"{inner!s:.2000}") for key, inner in value.items())
        elif name == "chosen":
            yield from ((f"chosen {key}", _text(inner)) for key, inner in value.items())
        elif name == "classes":
            yield name, f"{len(value)}: {_text(value)}"
        elif name == "intensity_ranges":
            yield "intensity ranges", ", ".join("{:.6g} to {:.6g}".format(*ends) for ends in value)
        elif name == "held_out_balanced_accuracy":
            yield "held out", f"balanced accuracy {value:.1%}"
        else:
            yield name.replace("_", " "), _text(value)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_text(inner)}" for key, inner in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.3g}"
    return str(value)
