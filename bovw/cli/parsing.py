"""Two things that Typer lacks: sets of options, and flags that show no value in the help."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

from typer.core import TyperCommand, TyperGroup


def with_option_sets(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, with each parameter that is a dataclass replaced by the fields of that class."""
    declared = signature(command).parameters.values()
    sets: dict[str, Any] = {p.name: p.annotation for p in declared if is_dataclass(p.annotation)}

    @wraps(command)
    def run(**options: Any) -> None:
        built = {
            name: kind(**{field.name: options.pop(field.name) for field in fields(kind)})
            for name, kind in sets.items()
        }
        command(**options, **built)

    parameters = [
        inner.replace(kind=Parameter.KEYWORD_ONLY)
        for each in declared
        for inner in (
            signature(each.annotation).parameters.values() if each.name in sets else [each]
        )
    ]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


class Program(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


def _with_bare_flags(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters
