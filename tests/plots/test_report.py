import io
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import bovw
from bovw.evaluation import Evaluation
from bovw.evaluation.scoring import caveats
from bovw.plots import write_report

LABELS = ['"><script>alert(1)</script>', "{{ 7 * 7 }} $x$", "猫\x1b\udcff"]


class Page(HTMLParser):
    def __init__(self, folder, *arguments, **options):
        super().__init__()
        self.tags, self.texts = [], []
        write_report(folder / "report.html", *arguments, **options)
        self.source = (folder / "report.html").read_text("utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())

    def thumbnails(self):
        urls = [a["src"] for tag, a in self.tags if tag == "img" and a.get("class") == "photo"]
        return [Image.open(io.BytesIO(b64decode(url.partition(",")[2]))) for url in urls]


@pytest.fixture
def result():
    """Six images, each of its own grey level. Numbers 1, 3 and 4 are mistaken."""
    images = [np.full((300, 600), 40 * number, np.uint8) for number in range(6)]
    truth, answers = np.array([[0, 0, 1, 1, 2, 2], [0, 1, 1, 2, 1, 2]])
    table = np.tile([0.99, 0.5, 0.8, 0.9, 0.7, 0.6], (3, 1)).T
    return Evaluation(images, LABELS, truth, answers, table, np.full(6, "ok"), np.arange(6))


def test_the_page_stands_alone_and_labels_stay_text(result, tmp_path):
    page = Page(tmp_path, replace(result, caveats=[LABELS[0]]), title="<i>&")
    assert not {"script", "i", "link"} & {tag for tag, _ in page.tags}
    links = [a[key] for _, a in page.tags for key in ("src", "href") if key in a]
    assert {link[:5] for link in links if link[0] != "#"} == {"data:"}
    assert {"<i>&", *LABELS[:2], "猫\\x1b\\udcff"} <= set(page.texts)
    assert LABELS[0] in [attributes.get("title") for _, attributes in page.tags]


def test_scores_cells_and_the_most_confident_mistakes_first(result, tmp_path):
    page, (low, high) = Page(tmp_path, result), result.balanced_accuracy_interval
    assert {"50.0%", "3 right, 3 wrong", f"95% interval {low:.1%} to {high:.1%}"} <= set(page.texts)
    assert f"{LABELS[0]} → {LABELS[1]}: 1 (50.0%)" in page.texts
    assert [picture.getpixel((0, 0)) for picture in page.thumbnails()] == [120, 160, 40]
    assert "Robustness" not in page.texts


def test_a_group_shows_one_mistake_and_a_long_name_keeps_its_end(result, tmp_path):
    page = Page(tmp_path, replace(result, groups=np.array([0, 1, 2, 3, 3, 5])))
    assert [picture.getpixel((0, 0)) for picture in page.thumbnails()] == [120, 40]
    assert "90.0% sure · 1 more like it" in page.texts
    page = Page(tmp_path, replace(result, images=[f"{'camera_' * 9}{n}42.png" for n in range(6)]))
    assert any(text.endswith("_342.png") and "…" in text for text in page.texts)


def test_files_are_named_without_folders_or_metadata_and_may_be_gone(result, tmp_path):
    (exif := Image.Exif())[0x013B] = "the photographer"
    Image.new("RGB", (20, 20)).save(tmp_path / "kept.jpg", exif=exif)
    page = Page(tmp_path, replace(result, images=[tmp_path / "kept.jpg"] * 2 + ["gone.png"] * 4))
    assert {"kept.jpg", "gone.png"} <= set(page.texts)
    assert tmp_path.name not in page.source
    assert [dict(picture.getexif()) for picture in page.thumbnails()] == [{}]


def test_flaws_are_told_and_nothing_needs_probabilities_or_mistakes(result, tmp_path):
    first = np.arange(6) < 1
    flawed = replace(result, seen_in_training=first, statuses=np.where(first, "blank", "ok"))
    changes = {"caveats": caveats(flawed), "skipped": ["a", "b"]}
    page = Page(tmp_path, replace(flawed, answers=result.truth, probabilities=None, **changes))
    for told in (
        "trained on 1 of",
        "found in 1 of",
        "left out: 2",
        "no probabilities",
        "were none",
    ):
        assert told in page.source


def test_the_page_grows_with_the_mistakes_not_the_square_of_the_classes(tmp_path):
    truth, blank = np.arange(500), [np.zeros((8, 8), np.uint8)] * 500
    page = Page(
        tmp_path,
        Evaluation(blank, truth.tolist(), truth, truth[::-1], None, np.full(500, "ok"), truth),
    )
    assert (len(page.thumbnails()), len(page.source) < 500_000) == (24, True)


def test_settings_are_those_of_the_fitted_steps(result, tiny_root, tmp_path):
    parts = [("coarse", bovw.VLAD(bovw.DenseSIFT(step=17), max_words=3))]
    inner = bovw.make_model("fast").set_params(encode=bovw.EncoderUnion(parts))
    model = bovw.Augmented(inner, n_views=0).fit(*bovw.load_dataset(tiny_root / "test"))
    text = "".join(Page(tmp_path, result, model).texts)
    for shown in ("Augmented", "n_views=0", "encode / coarse", "n_words=3", "step=17", "alpha_="):
        assert shown in text
