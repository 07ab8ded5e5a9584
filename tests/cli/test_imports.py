"""The commands, on a model with a class of the user's own."""

import runpy
import sys
from pathlib import Path

import pytest

import bovw
from bovw.cli import main
from bovw.storage import registry

MODULE = """
import bovw

@bovw.storage.register
class Coarse(bovw.DenseSIFT):
    def extract(self, pixels):
        return super().extract(pixels // 32 * 32)
"""


def test_a_command_learns_of_the_class_from_the_user_alone(
    tiny_root, tmp_path, monkeypatch, capsys
):
    def predict(*options):
        with pytest.raises(SystemExit) as stop:
            main([*options, "predict", "own.bovw", paths[0], "--format", "csv"])
        return stop.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(registry, "CLASSES", {})
    Path("coarse_steps.py").write_text(MODULE)
    extractor = runpy.run_path("coarse_steps.py")["Coarse"](step=32)
    paths, labels = bovw.load_dataset(tiny_root / "train")
    model = bovw.make_model("classic").set_params(encode__extractor=extractor, encode__n_words=8)
    bovw.save(model.fit(paths, labels), "own.bovw")
    registry.CLASSES.clear()

    for options, message in [
        ([], "'Coarse'"),
        (["--import", "course_steps.py"], "no such file"),
        (["--import", "course_steps"], "No module named"),
    ]:
        status, _, error = predict(*options)
        assert (status, message in error, "--import" in error) == (1, True, True)
    status, out, _ = predict("--import", "coarse_steps.py")
    assert status == 0
    assert f",{model.predict(paths[:1])[0]}," in out
