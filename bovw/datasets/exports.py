"""The JSON and XML that labelling tools export, as one flat record for each image."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from bovw._errors import BovwError

_START = re.compile(r'\s*(\[\s*\{|\{\s*"|<\?xml|<annotations)')


def read_records(path: Path, text: str) -> list[dict[str, str]]:
    """The records, or none if `text` is neither JSON nor XML.

    Nested fields get dotted names, and a field with several values has one on each line.
    """
    if not _START.match(text):
        return []
    try:
        records = _from_xml(text) if text.lstrip().startswith("<") else _from_json(text)
        flat = list(map(_flattened, records))
    except (json.JSONDecodeError, ElementTree.ParseError, RecursionError) as error:
        raise BovwError(f"{path}: this file is damaged ({error}). Export it again.") from None
    except (KeyError, TypeError):
        flat = []
    if not any(flat):
        raise BovwError(f"{path}: no list of images was found in it. Export the labels as CSV.")
    return flat


def _from_xml(text: str) -> list[Any]:
    """CVAT's format, in which the tags and shapes of an image each have a label."""
    return [
        {"file": image.get("name"), "label": [part.get("label") for part in image]}
        for image in ElementTree.fromstring(text.lstrip()).iter("image")
    ]


def _from_json(text: str) -> list[Any]:
    # JSON Lines become one list, and keep their line numbers. Numbers stay as they are typed.
    listed = "[" + re.sub(r"\}(?=\s*\n\s*\{)", "},", text) + "]"
    match json.loads(listed, parse_float=str, parse_int=str, parse_constant=lambda _: ""):
        case [{"images": images, "annotations": annotations, "categories": categories}]:
            return _from_coco(images, annotations, categories)
        case [list(records)]:
            return records
        case [dict(labels)] if len(labels) > 1 and all("." in name for name in labels):
            return [{"file": name, "label": label} for name, label in labels.items()]
        case records:
            return records


def _from_coco(images: list[Any], annotations: list[Any], categories: list[Any]) -> list[Any]:
    names = {category["id"]: category["name"] for category in categories}
    labels = defaultdict(list)
    for annotation in annotations:
        labels[annotation["image_id"]].append(names[annotation["category_id"]])
    return [image | {"label": labels[image["id"]]} for image in images]


def _flattened(record: Any) -> dict[str, str]:
    values = defaultdict(list)
    for name, value in _leaves(record, ()):
        values[name].append(value)
    return {name: "\n".join(dict.fromkeys(found)) for name, found in values.items()}


def _leaves(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*keys, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, keys)
    elif value is not None:
        yield ".".join(keys), str(value).strip()
