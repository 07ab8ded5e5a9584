"""Label files as people keep them, each with its images on disk."""

import json
import shutil
import unicodedata
from pathlib import Path

import pytest

from bovw import BovwError, load_dataset, read_dataset
from bovw.datasets import find_images

pytestmark = pytest.mark.filterwarnings("error")

PETS = {"photos/01.jpg": "cat", "photos/02.png": "dog", "photos/03.jpg": "cat"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def touch(*names):
    for name in names:
        write(name)


def loaded(source, **options):
    paths, labels = load_dataset(source, **options)
    return {Path(path).as_posix(): label for path, label in zip(paths, labels, strict=True)}


def lines(header, row):
    """The pets, each in the format `row`."""
    text = header
    for path, label in PETS.items():
        names = {"path": path, "name": Path(path).name, "id": Path(path).stem, "label": label}
        flags = {"cat": int(label == "cat"), "dog": int(label == "dog")}
        text += row % (names | flags) + "\n"
    return text


def json_list(record):
    return json.dumps(list(map(json.loads, lines("", record).splitlines())), indent=2)


COCO = {
    "images": [{"id": n, "file_name": Path(path).name} for n, path in enumerate(PETS)],
    "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
    "annotations": [{"image_id": n % 3, "category_id": c} for n, c in enumerate([1, 2, 1, 1])],
}
FORMATS = {
    "ids": lines("id,label\n", "%(id)s,%(label)s"),
    "target": lines("image_id,age,target\n", "%(id)s,7,%(label)s"),
    "ids under the name path": lines("path,label\n", "%(id)s,%(label)s"),
    "the only other column": lines(",id,breed\n", "5,%(id)s,%(label)s"),
    "id beside a file name": lines("id,picture,label\n", "9,%(name)s,%(label)s"),
    "unknown header": lines("Foto;Tierart\n", "%(name)s;%(label)s"),
    "unknown header over ids": lines("Nummer;Tierart\n", "%(id)s;%(label)s"),
    "no header": lines("", "%(path)s,%(label)s"),
    "no header, label first": lines("", "%(label)s\t%(path)s"),
    "a title but no header": lines("My pets,\n\n", "%(path)s,%(label)s"),
    "no header, ids": lines("", "%(id)s,%(label)s"),
    "spaces": lines("", "%(path)s  %(label)s"),
    "spaces, comments and ids": lines("#Image CLASS-ID\n#ID: 1:37 ids\n", "%(id)s %(label)s"),
    "spaces and a header": lines("file size label\n", "%(path)s 12 %(label)s"),
    "one-hot": lines("filename, cat, dog\n", "%(name)s, %(cat)s, %(dog)s"),
    "one-hot floats": lines("image,cat,dog,UNK,age\n", "%(id)s,%(cat)s.0,%(dog)s.00e+00,0.0,5"),
    "JSON Lines": lines("", '{"file_name": "%(path)s", "label": "%(label)s"}'),
    "JSON mapping": json.dumps(PETS),
    "COCO": json.dumps(COCO),
    "CVAT": lines("<annotations>", '<image name="%(name)s"><tag label="%(label)s"/></image>')
    + "</annotations>",
    "Label Studio CSV": lines(
        "annotation_id,choice,id,image\n", "1,%(label)s,4,/data/upload/3/0a1b2c3d-%(name)s"
    ),
    "Label Studio local files": lines("image,choice\n", "/data/local-files/?d=%(path)s,%(label)s"),
    "Label Studio JSON": json_list(
        '{"id": 1, "annotations": [{"id": 2, "result": [{"type": "choices", "value": {"choices":'
        ' ["%(label)s"]}}]}], "data": {"image": "/data/upload/3/0a1b2c3d-%(name)s"}}'
    ),
    "Labelbox": lines(
        "",
        '{"data_row": {"id": "x", "external_id": "%(name)s"}, "projects": {"p1": {"name": "Pets",'
        ' "labels": [{"annotations": {"classifications": [{"name": "kind", "radio_answer":'
        ' {"name": "%(label)s"}}]}}]}}}',
    ),
    "VIA": lines(
        "filename,file_size,file_attributes,region_count\n",
        '%(name)s,90,"{""kind"":""%(label)s""}",0',
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_pets(name):
    touch(*PETS)
    assert loaded(write("labels.txt", FORMATS[name])) == PETS
    assert find_images("labels.txt") == list(map(str, map(Path, PETS)))


def test_the_first_row_is_not_lost_as_a_header():
    touch("1.jpg", "2.jpg", "3.jpg", "plain")
    assert len(loaded(write("m.csv", "1,target\n2,clutter\n3,target"))) == 3
    assert len(loaded(write("m.csv", "1,2\n2,1\n3,2"), label_column="2")) == 3
    assert len(loaded(write("m.csv", "plain,cat\n2.jpg,dog\n3.jpg,cat"))) == 3
    touch("ann.jpg", "bo.jpg")
    assert len(loaded(write("m.csv", "plain,cat\nann,dog\nbo,dog"))) == 3


def test_spaces_within_the_paths_and_labels_of_a_list():
    pets = {"my pets/a 1.jpg": "golden retriever", "b.jpg": "cat"}
    touch(*pets)
    assert loaded(write("list.txt", "my pets/a 1.jpg golden retriever\nb.jpg cat\n")) == pets


@pytest.mark.parametrize("prefix", ["gs://bucket/", "C:\\Users\\me\\", "/old/home/"])
def test_paths_from_elsewhere_are_followed_into_a_given_folder(prefix):
    touch(*PETS)
    write("labels.csv", lines("", prefix + "%(path)s,%(label)s"))
    with pytest.warns(UserWarning, match="none of its images.*--images"):
        assert loaded("labels.csv").keys().isdisjoint(PETS)
    assert loaded("labels.csv", images="photos") == PETS


def test_ids_in_two_folders_ask_which():
    touch(*PETS, "test/01.jpg")
    write("labels.csv", FORMATS["ids"])
    with pytest.raises(BovwError, match=r"01 could be photos.01.jpg or test.01.jpg.*--images"):
        load_dataset("labels.csv")
    assert loaded("labels.csv", images="photos") == PETS


def test_a_missing_file_is_not_replaced_by_its_namesake():
    touch("a.jpg", "old/b.jpg", "train/c.jpg")
    assert loaded(write("m.csv", "a.jpg,cat\nb.jpg,dog")) == {"a.jpg": "cat", "b.jpg": "dog"}
    with pytest.warns(UserWarning, match="none of its images"):
        assert find_images(write("m.csv", "test/c.jpg,cat")) == [str(Path("test/c.jpg"))]


@pytest.mark.parametrize(("on_disk", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
@pytest.mark.parametrize("name", ["été/crème.jpg", "été/crème", "crème"])
def test_accents_match_in_paths_and_labels(on_disk, typed, name):
    touch(file := unicodedata.normalize(on_disk, "été/crème.jpg"))
    write("m.csv", unicodedata.normalize(typed, f"path,label\n{name},été\n"))
    (path,), labels = load_dataset("m.csv", min_classes=1)
    assert Path(path).samefile(file)
    assert labels == load_dataset(".", min_classes=1)[1] == ["\xe9t\xe9"]


def test_any_column_holds_the_labels():
    touch(*PETS)
    write("m.csv", lines("path,label,Espèce\n", "%(path)s,pet,%(label)s"))
    assert loaded("m.csv", label_column="espèce") == PETS
    assert loaded(write("bare.csv", lines("", "%(path)s,x,%(label)s")), label_column="3") == PETS
    with pytest.raises(BovwError, match=r"no column 'kind'. It has: 'path', 'label', 'Espèce'"):
        load_dataset("m.csv", label_column="kind")


def test_labels_in_file_names():
    touch("set/train/cat.12.jpg", "set/train/dog.3.jpg", "set/test1/1.jpg")
    for source, advice in ("set", "--split"), ("set/train", "--label-pattern"):
        with pytest.raises(BovwError, match=advice):
            load_dataset(source)
    pattern = r"^(\w+)\.\d"
    assert load_dataset("set", split="train", label_pattern=pattern)[1] == ["cat", "dog"]
    for wrong, message in (pattern, r"1\.jpg: the pattern"), ("(", "not a regular expression"):
        with pytest.raises(BovwError, match=message):
            load_dataset("set/test1", label_pattern=wrong)


@pytest.mark.parametrize(
    ("text", "train", "both"),
    [
        ("path,label,split\na.jpg,x,train\nb.jpg,y,train\nc.jpg,x,test", "train", "train,test"),
        ("path,label,split\na.jpg,x,0\nb.jpg,y,0\nc.jpg,x,2", "0", "0,2"),
        ("path,label,is_valid\na.jpg,x,False\nb.jpg,y,False\nc.jpg,x,True", "false", "True,False"),
        (
            "a.jpg,x,Training\nb.jpg,y,Training\nc.jpg,x,PublicTest",
            "training",
            "training,publictest",
        ),
        ("a.jpg,x,train\nb.jpg,y,Train\nc.jpg,x,test1", "train", "train,test1"),
        ("TRAIN,a.jpg,x\nTRAIN,b.jpg,y\nVALIDATION,c.jpg,x", "train", "train, validation"),
        ("path,label,split\na.jpg,x,train\nb.jpg,y,train\nc.jpg,x,", "train", "train,"),
    ],
)
def test_a_column_of_splits_must_be_chosen_from(text, train, both):
    touch("a.jpg", "b.jpg", "c.jpg")
    with pytest.raises(BovwError, match=r"divides the rows.*--split"):
        load_dataset(write("m.csv", text))
    assert loaded("m.csv", split=train) == {"a.jpg": "x", "b.jpg": "y"}
    assert len(loaded("m.csv", split=both)) == len(find_images("m.csv")) == 3
    assert find_images("m.csv", split=train) == ["a.jpg", "b.jpg"]
    with pytest.raises(BovwError, match="no split 'other'"):
        load_dataset("m.csv", split="other")


def test_the_column_named_split_wins_over_ids_that_look_like_splits():
    touch("a.jpg", "b.jpg", "c.jpg")
    rows = "a.jpg,x,train1,train\nb.jpg,y,train2,train\nc.jpg,x,test1,test"
    write("m.csv", "path,label,patient,split\n" + rows)
    assert loaded("m.csv", split="train") == {"a.jpg": "x", "b.jpg": "y"}


def test_classes_named_like_splits_can_be_listed():
    touch("a.jpg", "b.jpg")
    assert load_dataset(write("m.csv", "path,label\na.jpg,train\nb.jpg,test"))[1] == [
        "train",
        "test",
    ]


@pytest.mark.parametrize("table", ["metadata.csv", "metadata.jsonl", "_classes.csv"])
def test_a_folder_with_its_own_table(table):
    touch(*PETS)
    write(table, FORMATS["JSON Lines" if table.endswith("jsonl") else "one-hot"])
    assert loaded(".") == PETS
    touch("new.jpg")
    with pytest.warns(UserWarning, match="Left out 1 image.*new.jpg"):
        assert loaded(".") == PETS


def test_a_folder_s_table_outranks_its_subfolders_only_if_it_has_labels():
    touch("may/1.jpg", "june/2.jpg")
    write("metadata.csv", "file_name,label\nmay/1.jpg,cat\njune/2.jpg,dog")
    assert loaded(".") == {"may/1.jpg": "cat", "june/2.jpg": "dog"}
    write("metadata.csv", "file_name,camera\nmay/1.jpg,A\njune/2.jpg,B")
    with pytest.warns(UserWarning, match="--label-column"):
        assert loaded(".") == {"may/1.jpg": "may", "june/2.jpg": "june"}
    assert load_dataset(".", label_column="camera")[1] == ["B", "A"]
    data = read_dataset(".", group_by="camera")
    assert (data.labels, data.groups) == (["june", "may"], ["B", "A"])


def test_one_table_for_two_split_folders():
    touch("train/1.jpg", "train/2.jpg", "test/3.jpg")
    write("metadata.csv", "file_name,label\ntrain/1.jpg,a\ntrain/2.jpg,b\ntest/3.jpg,")
    with pytest.raises(BovwError, match="--split"):
        load_dataset(".")
    assert loaded(".", split="train") == {"train/1.jpg": "a", "train/2.jpg": "b"}


@pytest.mark.parametrize("source", ["set", "set/train"])
def test_a_folder_points_to_the_label_file_beside_it(source):
    touch("set/train/1.jpg", "set/test/2.jpg", "set/sample_submission.csv", "set/train.csv")
    with pytest.raises(BovwError, match=r"If set.train\.csv holds the labels"):
        load_dataset(source)


@pytest.mark.parametrize("values", [[f"{n * 0.37:.2f}" for n in range(77)], range(100, 870, 10)])
def test_measurements_are_no_classes(values):
    def table(labels):
        touch("0.jpg")
        return write("m.csv", "".join(f"{n}.jpg,{labels[n % 77]}\n" for n in range(87)))

    with pytest.raises(BovwError, match=r"87 images have 77 different numbers.*measurements"):
        load_dataset(table(values))
    for classes in [f"class {value}" for value in values], range(77):
        assert len(set(load_dataset(table(classes))[1])) == 77


def test_rounded_measurements_are_no_classes_though_they_repeat():
    touch("0.jpg")
    write("m.csv", "".join(f"{n}.jpg,{n % 100 / 10}\n" for n in range(300)))
    with pytest.raises(BovwError, match="300 images have 100 different numbers"):
        load_dataset("m.csv")


def test_stated_groups_follow_their_images():
    touch("p2_a.jpg", "p1_a.jpg", "p1_b.jpg", "x.jpg")
    write("m.csv", "path,kind,who\np2_a.jpg,b,Bo\np1_b.jpg,a,Al\np1_a.jpg,a,Al\nx.jpg,b,\n")
    with pytest.warns(UserWarning, match="No group is stated for 1 image"):
        by_column, by_name = (
            read_dataset("m.csv", group_by="who"),
            read_dataset("m.csv", label_column="kind", group_pattern=r"p(\d)"),
        )
    assert (by_column.labels, by_column.groups) == (list("aabb"), ["Al", "Al", "Bo", "x.jpg"])
    assert by_name.take([2, 0]).groups == ["2", "1"]
    assert read_dataset("m.csv", label_column="kind").groups is None
    with pytest.raises(BovwError, match="no image has a group"):
        read_dataset("m.csv", label_column="kind", group_pattern="(z)")


def test_labels_can_be_optional():
    touch("flat/1.jpg", "flat/2.jpg")
    for source in "flat", write("m.txt", "flat/1.jpg\nflat/2.jpg\n"):
        data = read_dataset(source, min_classes=0)
        assert (len(data.paths), data.labels) == (2, [])


@pytest.mark.parametrize("format", ["gztar", "bztar", "xztar", "tar", "zip"])
def test_an_archive_is_to_be_unpacked(format):
    touch(*PETS)
    with pytest.raises(BovwError, match=r"an archive\. .*[Uu]npack it"):
        load_dataset(shutil.make_archive("set", format, "photos"))
