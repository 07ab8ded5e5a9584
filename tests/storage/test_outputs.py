"""The overwrite rule."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

import bovw
from bovw import BovwError
from bovw.storage import files
from bovw.storage.outputs import check_output, output_kind, save_figure, save_page

WORDS = bovw.Vocabulary([[1.0]])


def test_save_replaces_only_its_own_kind(tmp_path):
    path, model = tmp_path / "file", bovw.NaiveBayes().fit([[1], [2]], [0, 1])
    path.touch()
    bovw.save(WORDS, path)
    bovw.save(bovw.Vocabulary([[2.0]]), path)
    with pytest.raises(BovwError, match=r"holds bovw's vocabulary, not its model.*force=True"):
        bovw.save(model, path)
    assert bovw.load(path).centres.tolist() == [[2.0]]
    bovw.save(model, path, force=True)
    assert output_kind(path) == "model"


def test_save_leaves_other_files_alone(tmp_path):
    (path := tmp_path / "labels.csv").write_text("path,label")
    with pytest.raises(BovwError, match="no vocabulary that bovw wrote"):
        bovw.save(WORDS, path)
    assert path.read_text() == "path,label"


def test_a_file_of_the_last_release_is_recognised():
    for path in (kept := list(Path(__file__).parent.glob("kept/0.1.0/*.bovw"))):
        assert output_kind(path) == bovw.storage.read_summary(path).kind
    assert kept


@pytest.mark.parametrize("suffix", ["png", "JPG", "pdf", "svg"])
def test_a_picture_is_known_as_ours_and_by_its_kind(tmp_path, suffix):
    path, figure = tmp_path / f"a.{suffix}", Figure(figsize=(0.5, 0.5))
    figure.savefig(path)
    with pytest.raises(BovwError, match="--force"):
        save_figure(figure, path, "robustness plot")
    save_figure(figure, path, "robustness plot", force=True)
    save_figure(figure, path, "robustness plot")
    with pytest.raises(BovwError, match="robustness plot, not its explanation"):
        save_figure(figure, path, "explanation")
    if suffix == "svg":
        assert ElementTree.parse(path).getroot().tag.endswith("svg")
    elif suffix != "pdf":
        assert bovw.read_image(path).shape[:2] == (60, 60)


def test_a_page_that_includes_ours_is_not_ours(tmp_path):
    save_page("<p>Scores</p>" * 20, path := tmp_path / "a.html", "report")
    check_output(path, "report")
    path.write_text(path.read_text() + "<p>My own notes</p>" * 10)
    with pytest.raises(BovwError, match="no report that bovw wrote"):
        check_output(path, "report")


@pytest.fixture
def held_open(tmp_path, monkeypatch):
    """A saved file that, as on Windows, cannot be replaced until a reader's turns are over."""
    bovw.save(WORDS, path := tmp_path / "words.bovw")
    replace = Path.replace

    def hold(turns):
        refusals = iter(range(turns))

        def refusing(draft, target):
            if next(refusals, None) is not None:
                raise PermissionError(13, "Access is denied", str(draft))
            return replace(draft, target)

        monkeypatch.setattr(Path, "replace", refusing)
        monkeypatch.setattr(files, "sleep", lambda _: None)
        return path

    return hold


def test_a_reader_is_waited_for(held_open):
    bovw.save(bovw.Vocabulary([[2.0]]), path := held_open(3))
    assert (bovw.load(path).centres[0, 0], list(path.parent.iterdir())) == (2, [path])


def test_finished_work_outlives_a_reader_that_stays(held_open):
    with pytest.raises(BovwError, match="another program has it open") as error:
        bovw.save(bovw.Vocabulary([[2.0]]), path := held_open(1000))
    (spare,) = set(path.parent.iterdir()) - {path}
    assert str(spare) in str(error.value)
    assert [bovw.load(file).centres[0, 0] for file in (path, spare)] == [1, 2]
