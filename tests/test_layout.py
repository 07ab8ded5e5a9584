"""A folder imports only from those before it, even inside a function."""

import ast
from pathlib import Path

import bovw

PACKAGE = Path(bovw.__file__).parent
ORDER = [
    *("_errors", "_checks", "_text", "_saved", "_runtime", "_groups"),
    *("images", "datasets", "features", "vocabulary", "encoding", "classifiers", "_structure"),
    *("retrieval", "presets", "storage", "evaluation", "tuning", "explanation", "plots"),
    *("cli", "__main__"),
]


def statements(path):
    return ast.walk(ast.parse(path.read_text("utf-8")))


HOMES = {
    alias.name: node.module.split(".")[0]
    for node in statements(PACKAGE / "__init__.pyi")
    if isinstance(node, ast.ImportFrom) and node.module
    for alias in node.names
}


def imported_parts(path):
    for node in statements(path):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = [node.module] if isinstance(node, ast.ImportFrom) else []
            for alias in node.names:
                package, *inside = ".".join([*prefix, alias.name]).split(".")
                if package == "bovw" and inside:
                    yield inside[0] if inside[0] in ORDER else HOMES.get(inside[0], inside[0])


def test_folders_import_one_way():
    backwards = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert part in ORDER, f"Give {part} its place in ORDER."
        allowed = ORDER[: ORDER.index(part) + 1]
        backwards += [f"{path}: {name}" for name in imported_parts(path) if name not in allowed]
    assert backwards == []
