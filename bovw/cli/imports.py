"""`--import`: the modules that register a user's own classes."""

import sys
from importlib import import_module
from pathlib import Path

from bovw._errors import BovwError


def import_modules(names: list[str]) -> None:
    """Import each module, given by its name or as a .py file. A saved file never names one."""
    for name in names:
        module = name
        if name.endswith(".py"):
            file = Path(name).expanduser().absolute()
            if not file.is_file():
                raise BovwError(f"--import {name}: there is no such file. Check the path.")
            sys.path.insert(0, str(file.parent))
            module = file.stem
        try:
            import_module(module)
        except ImportError as error:
            raise BovwError(
                f"--import {name}: {error}. Give an installed module, or the path of a .py file."
            ) from error
