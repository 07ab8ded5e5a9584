import csv
import io
import json

import pytest

from bovw import make_model
from bovw.cli.output import print_rows
from bovw.cli.settings import apply_settings

TEXTS = ["=1+1", "[red]x", "$x$", "<b>", ":smile:", "a\x1b[2Jb", "two\nlines", "\udcff.png", "猫"]


def printed(capsys, texts, format):
    print_rows(({"text": text, "n": 1} for text in texts), ["text", "n"], format)
    return capsys.readouterr().out


@pytest.mark.parametrize("texts", [TEXTS, []])
def test_json_is_exact(capsys, texts):
    assert [row["text"] for row in json.loads(printed(capsys, texts, "json"))] == texts


def test_a_table_shows_text_and_acts_on_none_of_it(capsys):
    lines = printed(capsys, TEXTS, "table").splitlines()[1:]
    spelled = [r"a\x1b[2Jb", r"two\nlines", r"\udcff.png"]
    assert [line.split()[0] for line in lines] == [*TEXTS[:5], *spelled, "猫"]
    assert len(lines[-1]) == len(lines[0]) - 1  # one character, two cells wide


def test_csv_holds_no_formula(capsys):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\n=1"]
    plain = ["-1", "007", 'a,"b"', "two\nlines", "[red]x"]
    rows = csv.DictReader(io.StringIO(printed(capsys, formulas + plain, "csv")))
    assert [row["text"] for row in rows] == [f"'{text}" for text in formulas] + plain


@pytest.mark.parametrize(
    ("setting", "name", "value"),
    [
        ("n_words=800", "encode__n_words", 800),
        ("encode__pca_dims=none", "encode__pca_dims", None),
        ("extractor.scales=1,0.5", "encode__extractor__scales", (1, 0.5)),
        ("scales=0.5", "encode__extractor__scales", (0.5,)),
        ("calibrate = False", "classify__calibrate", False),
        ("metric=l1", "classify__metric", "l1"),
        ("extractor=SIFT", "encode__extractor__max_features", 2000),
    ],
)
def test_settings(setting, name, value):
    apply_settings(model := make_model("dense"), [setting])
    assert model.get_params()[name] == value


def test_csv_hides_no_formula_behind_a_semicolon(capsys):
    assert printed(capsys, ["a;=1+1;.jpg"], "csv").splitlines()[1] == '"a;=1+1;.jpg",1'


def test_every_extractor_can_be_set():
    apply_settings(model := make_model("dense"), ["extractor=DensePatches"])
    assert type(model["encode"].extractor).__name__ == "DensePatches"
