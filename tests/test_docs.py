"""The manual's examples run, as do those of earlier releases, and its links lead somewhere."""

import re
import shlex
import shutil
import sys
import types
from pathlib import Path

import matplotlib
import pytest
from PIL import Image

import bovw
from bovw.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return code_blocks(page.read_text("utf-8"))


def code_blocks(text):
    return re.findall(r"^```(python|bash)\n(.*?)^```", text, re.M | re.S)


def released_examples():
    """Each earlier page, up to the last example that today's manual no longer runs."""
    current = {example for page in PAGES for example in examples(page)}
    for release in sorted((ROOT / "tests" / "released_examples").glob("*.md")):
        for section in release.read_text("utf-8").split("\n## ")[1:]:
            blocks = code_blocks(section)
            while blocks and blocks[-1] in current:
                blocks.pop()
            if blocks:
                yield pytest.param(blocks, id=f"{release.stem}-{section.split()[0]}")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    run(examples(page), tmp_path, monkeypatch)


@pytest.mark.parametrize("blocks", list(released_examples()))
def test_the_examples_of_earlier_releases_still_run(blocks, tmp_path, monkeypatch):
    run(blocks, tmp_path, monkeypatch)


def write_the_files_that_examples_name():
    photos = bovw.make_demo_dataset("photos", n_train=5, n_test=2, size=96)
    for kind in ("beetle", "fish", "flower"):  # three classes are enough for the examples
        for folder in photos.glob(f"*/{kind}"):
            shutil.rmtree(folder)
    Image.open(min(photos.glob("test/*/*.png"))).save("new.jpg")
    rows = ["path,diagnosis,patient,split"]
    for kind, label in {"kite": "good", "snail": "defect"}.items():
        shutil.copytree(photos / "train" / kind, f"parts/{label}")
        for path in sorted(photos.glob(f"*/{kind}/*.png")):
            rows.append(f"{path},{kind},P{len(rows)},{path.parts[-3]}")
    Path("study.csv").write_text("\n".join(rows), "utf-8")


def run(blocks, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    write_the_files_that_examples_name()
    script = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", script)
    for language, code in blocks:
        if language == "python":
            exec(compile(code, "example", "exec"), vars(script))
            continue
        for line in re.findall(r"^bovw (.*)", code, re.M):
            with pytest.raises(SystemExit) as stop:
                main(shlex.split(line, comments=True))
            assert stop.value.code == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert [name for name in bovw.__all__ if not re.search(rf"`{name}\b", reference)] == []


def test_the_page_on_commands_names_every_command():
    page = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert [command for command in COMMANDS if f"| `{command}" not in page] == []


def test_every_option_in_the_manual_exists(capsys):
    for command in [[], *([name] for name in COMMANDS)]:
        with pytest.raises(SystemExit):
            main([*command, "--help"])
    option = re.compile(r"(?<![\w-])--[a-z][a-z-]+")
    known = set(option.findall(capsys.readouterr().out))
    pages = [page for page in PAGES if page.name != "benchmarks.md"]
    assert {name for page in pages for name in option.findall(page.read_text("utf-8"))} <= known
