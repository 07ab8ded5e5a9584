"""The commands that draw: `explain`, and `evaluate` with a report or a plot."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import bovw
from bovw.cli import main

QUERY = "photos/test/leaf/leaf_000.png"
EXPLAIN = f"explain model.bovw {QUERY} -o why.png"

DENSE = ["--preset", "dense", "--quiet"]


@pytest.fixture(scope="module")
def project(tiny_root, tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    data = shutil.copytree(tiny_root, root / "photos") / "train"
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(data), "-o", str(root / "model.bovw"), "--set", "n_words=16", *DENSE])
    return root


@pytest.fixture
def run(project, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "here"))

    def run(line):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, *capsys.readouterr()

    return run


def test_explain_finds_the_training_images_by_itself(run):
    status, out, err = run(f"{EXPLAIN} --format json --label snail")
    model, facts = bovw.load("model.bovw"), json.loads(out)
    assert (status, "Warning" in err, Image.open("why.png").format) == (0, False, "PNG")
    assert facts["probability"] == pytest.approx(model.predict_proba([QUERY])[0, 1])
    nearest = model[-1].kneighbors(model[:-1].transform([QUERY]), 5)[1][0]
    paths, _ = bovw.load_dataset("photos/train")
    named = [Path("photos/train", neighbor["image"]) for neighbor in facts["neighbors"]]
    assert named == [Path(paths[position]) for position in nearest]


def test_training_images_that_have_moved_or_changed(run, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr("bovw.plots.plot_explanation", lambda e, figure: drawn.append(e) or figure)
    Path("photos/train").rename(tmp_path / "moved")
    assert "Pass --data" in run(EXPLAIN)[2]
    assert "Warning" not in run(f"{EXPLAIN} --data ../moved")[2]
    shutil.copy(QUERY, drawn[1].neighbors[0].image)
    assert "or have changed" in run(f"{EXPLAIN} --data ../moved")[2]
    assert [sum(n.image is None for n in each.neighbors) for each in drawn] == [5, 0, 1]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"explain model.bovw {QUERY} -o {QUERY}", "one of the inputs"),
        (f"explain model.bovw {QUERY} -o why.txt", "must end in"),
        ("explain model.bovw gone.png -o why.png", "no such file"),
        (f"{EXPLAIN} --label cod", "no class 'cod'"),
        (f"{EXPLAIN} --data nowhere", "no such folder"),
        ("evaluate model.bovw photos/test --report model.bovw", "one of the inputs"),
        (f"evaluate model.bovw photos/test --robustness-plot {QUERY}", "one of the inputs"),
        ("evaluate model.bovw photos/test --report a.png --robustness-plot ./a.png", "same file"),
        ("evaluate model.bovw photos/test --report no/report.html", "does not exist"),
    ],
)
def test_a_mistake_writes_nothing(run, line, reason):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*.*")}

    before, (status, out, err) = files(), run(line)
    assert (status, out, reason in err, files() == before) == (1, "", True, True)


def test_the_report_and_the_plot_agree_with_the_json(run):
    options = "--report r.html --robustness-plot r.png --format json -q"
    status, out, _ = run(f"evaluate model.bovw photos/test {options}")
    facts, page = json.loads(out), Path("r.html").read_text("utf-8")
    assert (status, Image.open("r.png").format) == (0, "PNG")
    assert f"Balanced accuracy <b>{facts['balanced_accuracy']:.1%}" in page
    scores = facts["robustness"]["curves"]["occlusion"]["accuracy"]
    assert "".join(f'<td class="n">{score:.1%}</td>' for score in scores) in page


def test_predicting_and_explaining_import_no_matplotlib(project):
    code = (
        "import atexit, sys, bovw.cli; bovw.explain\n"
        "atexit.register(lambda: print('matplotlib' in sys.modules)); bovw.cli.main()"
    )
    command = [sys.executable, "-c", code, "predict", "model.bovw", QUERY]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("False\n")
