import csv
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

import bovw
from bovw.cli import main
from bovw.cli.index import command
from bovw.cli.options import Images
from bovw.retrieval import contents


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
        patch.setattr(contents, "encode_images", interrupt)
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
