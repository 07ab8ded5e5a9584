import csv
import io
import os
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bovw import BovwError, load_dataset

pytestmark = pytest.mark.filterwarnings("ignore:.*(none of its images|code page)")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifest")

    def read(content):
        (folder / "m.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        paths, labels = load_dataset(folder / "m.csv", min_classes=1)
        names = [path[len(str(folder)) + 1 :].replace(os.sep, "/") for path in paths]
        return list(zip(names, labels, strict=True))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nb/2.png,NA\na/1.png,007",
        "\ufeffFile Name;CLASS\r\n\r\na\\1.png;007\r\n;\r\n.\\b\\2.png;NA\r\n",
        "Images\nExported, 1 May\n\nid\tcategory\timage\n1\t007\ta/1.png\n2\tNA\tb/2.png",
        'sep=,\n"image_path", "label",\n"a/1.png", 007 ,\nb/2.png,NA,,\n',
        "path,label\ra/1.png,007\rpath,label\rb/2.png,NA\r./a/1.png,007\r",
        "image,path,category,label\n1,a/1.png,x,007\n2,b/2.png,x,NA\n",
    ],
)
def test_layouts(read, text):
    assert read(text) == [("a/1.png", "007"), ("b/2.png", "NA")]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", ["crème", "niño"]),
        ("cp1252", ["Käfer", "€5"]),
        ("cp1252", ["año", "naïve"]),
        ("utf-8", ["é", "dog"]),
        ("utf-8", ["кошка", "собака"]),
        ("utf-16", ["猫", "café"]),
        ("utf-16-le", ["cat", "dog"]),
    ],
)
def test_encodings(read, encoding, labels):
    text = "path;label\r\n" + "".join(f"{n}.png;{label}\r\n" for n, label in enumerate(labels))
    assert [label for _, label in read(text.encode(encoding))] == labels


def test_an_inferred_code_page_is_named_with_the_labels_that_it_gave(read):
    with pytest.warns(UserWarning, match="1252.*'koèka'.*save it as CSV UTF-8"):
        read("path,label\na.png,kočka\nb.png,pes\n".encode("cp1250"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\npath,label\n\na.png,cat\nb.png,\n", "row 5: the label of b.png is missing"),
        ("path,label\na.png\n", "row 2: the label of a.png is missing"),
        ("path,label\n,cat\n", "row 2: the path is missing"),
        ("path,label\na.png,cat\nx/../a.png,dog\n", "row 3: .*'dog' here, but 'cat' in row 2"),
        ("path,label\na.png,cat, black\n", "row 2: there are more cells"),
        ('path,label,note\na.png,cat,"open\nb.png,dog,\n', "row 2: .*quotation marks"),
        ("path,class,category\na.png,cat,pet\n", "'class' and 'category' disagree"),
        ("path,species,place\na.png,cat,sofa\n", "no column of labels.*--label-column"),
        ("", "no images"),
        ("path,label\n", "no images"),
        ("PK\x03\x04", "workbook"),
        ("file,cat,dog\na.png,1,0\nb.png,1,1\n", "row 3: .*'cat', 'dog', but can have only one"),
        ("file,cat,dog\na.png,1,0\nb.png,0,0\n", "row 3: the label of b.png is missing"),
        ('{"image": "a.png", "label": ["cat", "dog"]}', "row 1: .*more than one label"),
        ('{"image": "a.png", "label": NaN}', "row 1: the label of a.png is missing"),
        ('{"image": "a.png", "label": "cat"}\n{"image": "b', "damaged.*line 2"),
        ("path,label\na.png,cat\nb.png,Cat\n", "'Cat' and 'cat' look like one class"),
        ("path,label\na.png,1\nb.png,1.0\n", "'1' and '1.0' look like one class"),
        ("id,label\n0,cat\n1,dog\n", "none of its images, such as '0'.*--images"),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(BovwError, match=rf"m\.csv.*{message}"):
        read(text)


words = st.text("aZ9 ,;|\t'\"=#é猫", min_size=1, max_size=8).map(str.strip).filter(bool)


@seeded
@given(
    rows=st.dictionaries(words.map("{}.png".format), words, min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from([[], [["My photos, 2024"], []]]),
    step=st.sampled_from([1, -1]),
)
def test_what_a_spreadsheet_writes_is_read(
    read, rows, delimiter, ending, quoting, encoding, title, step
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerows(row[::step] for row in [*title, ("Filename", "Class"), *rows.items()])
    assert read(text.getvalue().encode(encoding)) == sorted(rows.items())


pieces = st.sampled_from(
    [b"path,label\n", b"a.png,cat\n", b'"', b",", b"\r", b"\0", b"\\", b"\xff"]
)


@seeded
@given(st.lists(pieces | st.binary(max_size=4), max_size=10).map(b"".join))
def test_any_bytes_are_read_or_refused_with_our_error(read, data):
    for content in (data, b"path,label\nb.png,dog\n" + data):
        with suppress(BovwError):
            assert all(label for _, label in read(content))
