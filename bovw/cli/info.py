"""`bovw info`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from bovw.cli import options
from bovw.cli.output import print_json, print_table

File = Annotated[Path, Argument(metavar="FILE", help="A saved model, vocabulary or index.")]


def command(file: File, format: options.Report = options.ReportFormat.table) -> None:
    """Show what a saved file holds."""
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
    encoders = [part for _, part in walk(held) if hasattr(part, "vocabulary_")]
    if len(encoders) == 1:
        facts |= _vocabulary(encoders[0].vocabulary_)
    if hasattr(held, "classes_"):
        facts["classes"] = held.classes_.tolist()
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
    if hasattr(held, "steps"):
        for name, step in held.steps:
            yield from _step_lines(name, step)
    elif hasattr(held, "estimator_"):
        own = held.get_params(deep=False)
        shown = ", ".join(f"{name}={value!r}" for name, value in own.items() if name != "estimator")
        yield "wrapper", f"{type(held).__name__}({shown})"
        yield from _steps(held.estimator_)
    else:
        yield "estimator", _spelled(held)


def _step_lines(name: str, step: Any) -> Iterator[tuple[str, str]]:
    """A union gets a line for each member, since one line would fill the screen."""
    if not hasattr(step, "encoders"):
        yield name, _spelled(step)
        return
    own = step.get_params(deep=False)
    hidden = ("encoders", "vocabulary", "n_jobs", "verbose")
    shown = [f"{k}={v!r}" for k, v in own.items() if k not in hidden and v is not None]
    yield name, f"{type(step).__name__}({', '.join(shown)})"
    yield from ((f"{name}.{key}", _spelled(member)) for key, member in step.encoders)


def _spelled(step: Any) -> str:
    """Its class and the parameters that are not at their defaults, on one line."""
    text = step.__repr__(N_CHAR_MAX=10_000) if hasattr(step, "get_params") else str(step)
    return " ".join(text.split())


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in facts.items():
        if name in ("steps", "settings", "metadata"):
            yield from ((key, f"{inner!s:.2000}") for key, inner in value.items())
        elif isinstance(value, list):
            yield name, f"{len(value)}: {', '.join(map(str, value))}"
        else:
            yield name.replace("_", " "), f"{value:,}" if isinstance(value, int) else value
