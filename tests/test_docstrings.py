"""Every public class and function has a docstring that stands alone."""

import inspect
import re
from importlib import import_module

import pytest

MODULES = [
    "bovw",
    "bovw.datasets",
    "bovw.evaluation",
    "bovw.images.operations",
    "bovw.images.views",
    "bovw.plots",
    "bovw.plots.matches",
    "bovw.plots.robustness",
    "bovw.retrieval",
    "bovw.storage",
    "bovw.tuning",
]


def public_objects(module):
    """What the module exports or, if it has no such list, what it defines."""
    if hasattr(module, "__all__"):
        found = {name: getattr(module, name) for name in module.__all__}
    else:
        own = vars(module).items()
        found = {n: v for n, v in own if n[0] != "_" and inspect.getmodule(v) is module}
    return {name: value for name, value in found.items() if callable(value)}


def missing_sections(value):
    if isinstance(value, type) and issubclass(value, Exception):
        return [] if value.__doc__ else ["a summary"]
    sections = set(re.findall(r"^ *(\w+)\n *-{4,}$", value.__doc__ or "", re.M))
    needed = [{"Examples"}]
    if inspect.signature(value).parameters:
        needed.append({"Parameters", "Attributes"})
    if inspect.isfunction(value) and value.__annotations__.get("return") is not None:
        needed.append({"Returns", "Yields"})
    return [" or ".join(sorted(either)) for either in needed if not either & sections]


@pytest.mark.parametrize("module", MODULES)
def test_public_objects_are_documented(module):
    objects = public_objects(import_module(module))
    assert objects
    gaps = {name: missing_sections(value) for name, value in objects.items()}
    assert not {name: sections for name, sections in gaps.items() if sections}
