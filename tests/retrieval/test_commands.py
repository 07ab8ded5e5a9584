import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

import bovw
from bovw.cli import main
from bovw.cli.index import command
from bovw.cli.options import Images
from bovw.retrieval import builder


@pytest.fixture
def run(scenes, tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with photos/0.png to 2.png, and stranger.png."""
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for number, name in enumerate(["photos/0", "photos/1", "photos/2", "stranger"]):
        Image.fromarray(scenes[number]).save(f"{name}.png")

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def test_search_from_another_folder_in_each_format(run, tmp_path, monkeypatch):
    assert "3 new, 0 changed, 0 removed" in run("index photos -o i.bovw")
    monkeypatch.chdir("photos")
    search = "search ../i.bovw 1.png ../stranger.png --verified-only --region 20,10,180,150"
    hit, miss = json.loads(run(f"{search} --format json --sheet ../sheet.png"))
    assert (hit["id"], hit["verified"]) == (str(tmp_path.resolve() / "photos" / "1.png"), True)
    assert hit["outline"][2] == pytest.approx([180, 150], abs=2)
    assert (miss["id"], miss["verified"], miss.keys()) == (None, False, hit.keys())
    rows = csv.DictReader(run(f"{search} --format csv").splitlines())
    assert [row["id"] for row in rows] == [hit["id"], ""]
    assert "no match" in run(search).splitlines()[2]
    with Image.open("../sheet.png") as sheet:
        assert (255, 212, 0, 255) in {color for _, color in sheet.getcolors(10**6)}  # an outline


def test_an_index_among_the_photos_is_no_input(run):
    run("index photos -o photos/index")
    written = Path("photos/index").stat().st_ino
    assert "0 new" in run("index photos photos/index -o photos/index")
    assert Path("photos/index").stat().st_ino == written
    assert len(run("search photos/index photos photos/index -k 1").splitlines()) == 4


def test_no_input_is_overwritten(run):
    run("index photos -o i.bovw")
    Path("list.csv").write_text("path\nphotos/0.png\n")
    before = {path: path.read_bytes() for path in Path().rglob("[!.]*.*")}
    assert "name of an image" in run("index photos -o photos/0.png", 1)
    assert "one of the inputs" in run("index list.csv -o list.csv --rebuild", 1)
    assert "one of the inputs" in run("search i.bovw stranger.png --sheet photos/0.png", 1)
    assert "one of the inputs" in run("search i.bovw stranger.png --sheet stranger.png", 1)
    assert "--rebuild" in run("index photos -o i.bovw --words 9", 1)
    assert "four numbers" in run("search i.bovw stranger.png --region 1,2", 1)
    assert before == {path: path.read_bytes() for path in before}


def test_an_interrupted_update_leaves_the_old_index(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    run("index photos -o i.bovw")
    before = Path("i.bovw").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(builder, "encode_images", interrupt)
        run("index stranger.png -o i.bovw", 130)
    assert Path("i.bovw").read_bytes() == before
    assert "holds 4 images" in run("index stranger.png -o i.bovw")
    assert "holds 1 image." in run("index stranger.png -o i.bovw --rebuild")


@pytest.mark.usefixtures("run")
def test_updates_at_once_lose_nothing():
    sources = ["photos/0.png", "photos/1.png", "photos/2.png"]
    with ThreadPoolExecutor(3) as pool:
        list(
            pool.map(lambda source: command(Images([source]), Path("i.bovw"), quiet=True), sources)
        )
    assert sorted(bovw.load("i.bovw").ids_) == [str(Path(s).resolve()) for s in sources]


def test_a_copied_project_is_not_indexed_twice(run):
    run("index photos -o photos/i.bovw")
    shutil.copytree("photos", "copy")
    assert "0 new, 0 changed, 0 removed" in run("index copy -o copy/i.bovw")
    rows = json.loads(run("search copy/i.bovw copy/0.png --exclude-self --format json"))
    assert sorted(row["path"] for row in rows) == [
        str(Path(f"copy/{n}.png").resolve()) for n in "12"
    ]


def test_the_table_tells_weak_scores_apart(run):
    run("index photos -o i.bovw")
    exact = [row["score"] for row in json.loads(run("search i.bovw stranger.png --format json"))]
    printed = [
        float(line.split()[-3]) for line in run("search i.bovw stranger.png").splitlines()[1:]
    ]
    assert printed == pytest.approx(exact, abs=1e-6)


def test_a_file_that_vanishes_during_the_work_is_skipped(run, monkeypatch):
    def extract(*given, real=bovw.SIFT.extract):
        if doomed:
            doomed.pop().unlink()
        return real(*given)

    monkeypatch.setattr(bovw.SIFT, "extract", extract)
    doomed = [Path("photos/1.png")]
    assert "holds 2 images" in run("index photos -o i.bovw --skip-unreadable --jobs 1")
    doomed.append(Path("photos/2.png"))
    search = "search i.bovw photos stranger.png -k 1 --skip-unreadable --jobs 1 --format json"
    assert [Path(row["query"]).name for row in json.loads(run(search))] == ["0.png", "stranger.png"]
