import io

import numpy as np
import pytest

from bovw import BovwError
from bovw.plots.matches import plot_matches
from bovw.retrieval import Match

PIXELS = np.zeros((400, 800), np.uint8)
OUTLINE = ((10.0, 20.0), (900.0, 20.0), (900.0, 300.0), (10.0, 300.0))


def test_outlines_are_in_full_size_pixels_and_names_stay_text():
    found = Match("$x^{$\n", 30.5, 0.5, True, 30, OUTLINE, None)
    gone = Match("gone.png", 0.1, 0.1, False, 0, None, "/nowhere/gone.png")
    figure = plot_matches([PIXELS, PIXELS], [[found, gone], []], images={found.id: PIXELS})
    figure.savefig(io.BytesIO(), format="png")
    _, shown, missing, lonely = figure.axes
    assert shown.get_title() == "$x^{$\\n\nverified, 30 inliers"
    assert (shown.get_xlim(), shown.get_ylim()) == ((0, 800), (400, 0))
    np.testing.assert_array_equal(shown.patches[0].get_xy()[:4], OUTLINE)
    assert missing.texts[0].get_text() == "image not available"
    assert "no verified match" in lonely.get_title()


def test_each_query_needs_its_matches():
    with pytest.raises(BovwError, match="1 queries but 0"):
        plot_matches([PIXELS], [])


def test_captions_name_a_folder_only_to_tell_files_apart():
    def match(path, id=None):
        return Match(id or path, 0.00123, 0.00123, False, 0, None, f"/a/long/way/down/{path}")

    row = [match("x/IMG_20210714_093200.jpg"), match("x/1.jpg"), match("y/1.jpg")]
    figure = plot_matches(["some/folder/q.jpg"], [[*row, match("z/2.jpg", "shelf/cover")]])
    names, notes = zip(*(ax.get_title().split("\n") for ax in figure.axes), strict=True)
    assert names == ("q.jpg", "IMG_20210714_093200.jpg", "x/1.jpg", "y/1.jpg", "shelf/cover")
    assert notes[1] == "unverified, similarity 0.0012"
