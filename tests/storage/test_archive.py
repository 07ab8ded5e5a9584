import io
import json
import pickle
import subprocess
import sys
import tracemalloc
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from bovw import (
    KNN,
    BagOfWords,
    BovwError,
    LinearClassifier,
    NaiveBayes,
    SavedFileError,
    TfIdf,
    Vocabulary,
    load,
    save,
)
from bovw.storage import read_metadata, read_summary

X = np.random.default_rng(0).poisson(3, (24, 6)).astype(float)
Y = np.arange(24) % 2
SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.bovw"


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    path = tmp_path_factory.mktemp("good") / "good.bovw"
    save(make_pipeline(TfIdf(), NaiveBayes()).fit(X, Y), path, {"by": "us"})
    return path


def reloaded(obj, path):
    save(obj, path)
    return load(path)


def rewrite(source, target, member, change, compression=ZIP_STORED):
    """A copy with valid checksums, in which one member has been changed."""
    with ZipFile(source) as old, ZipFile(target, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return target


@pytest.mark.parametrize(
    "model",
    [
        KNN(3, calibrate=True),
        NaiveBayes(0.5, calibrate=True, class_prior=[0.3, 0.7]),
        LinearClassifier(class_weight={0: 1.0, 1: 2.0}, calibrate=True),
        Pipeline([("a", TfIdf("log")), ("b", "passthrough"), ("c", None), ("d", MultinomialNB())]),
        make_pipeline(
            make_union(
                StandardScaler(with_mean=False),
                PCA(2, whiten=True, random_state=np.random.RandomState(1)),
            ),
            LinearClassifier(),
        ),
        GridSearchCV(KNN(), {"n_neighbors": np.array([1, 3])}, cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_loaded_model_answers_exactly_as_before(model, path):
    back = reloaded(model.fit(X, Y), path)
    assert_array_equal(back.predict_proba(X + 1), model.predict_proba(X + 1), strict=True)
    assert repr(back).count("=") == repr(getattr(model, "best_estimator_", model)).count("=")


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["007", "é\udcff"]),
        np.array(["a", "NA"], object),
        np.array([-3, 2**40]),
        np.array([1, 2], np.uint8),
        np.array([False, True]),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels_keep_their_type(labels, path):
    model = NaiveBayes().fit(X, labels[Y])
    assert_array_equal(reloaded(model, path).predict(X), model.predict(X), strict=True)


def test_sparse_rows_and_column_names_survive(path):
    knn = KNN(3).fit(sparse.csr_array(X), Y)
    assert_array_equal(reloaded(knn, path).kneighbors(X)[1], knn.kneighbors(X)[1])
    named = TfIdf().fit(pd.DataFrame(X, columns=list("abcdef")))
    assert reloaded(named, path).get_feature_names_out().tolist() == list("abcdef")


def test_a_given_vocabulary_is_stored_once(path):
    vocabulary = Vocabulary(np.eye(100))
    back = reloaded(BagOfWords(vocabulary=vocabulary).fit([np.eye(100)]), path)
    assert_array_equal(back.vocabulary.centres, np.eye(100))
    assert path.stat().st_size < 1.2 * vocabulary.centres.nbytes


def test_equal_models_give_equal_bytes(good, path):
    save(load(good), path, {"by": "us"})
    assert path.read_bytes() == good.read_bytes()


def test_metadata_and_summary(path):
    save(Vocabulary([[1.0]]), path, {"score": np.float32(0.5), "from": path, "name": "\udcff"})
    assert read_metadata(path) == {"score": 0.5, "from": str(path), "name": "\udcff"}
    assert read_summary(path)[:2] == ("vocabulary", 2)


class KNN2(KNN):
    pass


@pytest.mark.parametrize(
    ("obj", "metadata", "message"),
    [
        (make_pipeline(TfIdf(), SVC()).fit(X, Y), None, r"SVC, at .*'svc'.*register"),
        (KNN2().fit(X, Y), None, "KNN2.*register"),
        (make_pipeline(TfIdf(), KNN()), None, "not fitted"),
        ("model.bovw", None, "not a str"),
        (TfIdf().fit(X), {"a": object()}, "metadata must"),
    ],
)
def test_what_cannot_be_stored_is_refused_and_nothing_is_lost(obj, metadata, message, path):
    path.write_text("before")
    with pytest.raises(BovwError, match=message):
        save(obj, path, metadata)
    assert path.read_text() == "before"


def test_learned_state_is_never_dropped_in_silence(path):
    model = TfIdf().fit(X)
    model.extra_ = 1
    with pytest.raises(BovwError, match="extra_"):
        save(model, path)


def test_a_parameter_that_an_older_file_lacks_takes_its_default(good, path):
    older = rewrite(good, path, "object.json", lambda text: text.replace(b'"tf": "sqrt", ', b""))
    assert older.stat().st_size < good.stat().st_size
    assert load(older)[0].tf == "sqrt"


@pytest.mark.parametrize(
    ("member", "old", "new", "message"),
    [
        ("bovw.json", b'"format_version": 2', b'"format_version": 3', "newer version"),
        ("object.json", b'"tf_idf"', b'"collections:Counter"', "newer version.*Counter"),
        ("object.json", b'"tf":', b'"novelty":', "newer version.*novelty"),
        ("object.json", b'"length_":', b'"__class__":', "newer version"),
        ("object.json", b', "n_features_in_": 6', b"", "damaged.*n_features_in"),
        ("arrays/0.npy", b"'<f8'", b"'|O' ", "damaged.*object"),
    ],
)
def test_unknown_and_incomplete_contents_are_refused(good, path, member, old, new, message):
    with pytest.raises(SavedFileError, match=message):
        load(rewrite(good, path, member, lambda text: text.replace(old, new)))


def test_other_files_get_a_message_that_names_the_cause(good, path):
    with pytest.raises(SavedFileError, match="holds a model, but a vocabulary"):
        load(good, kind="vocabulary")
    with pytest.raises(SavedFileError, match="Check the path"):
        load(path)
    for content, message in [
        (b"", "empty"),
        (good.read_bytes()[:-100], "cut short"),
        (pickle.dumps([1]), "pickle"),
        (b"path,label\n", "not a bovw file"),
    ]:
        path.write_bytes(content)
        with pytest.raises(SavedFileError, match=message):
            load(path)


def test_oversized_claims_are_refused_before_memory_is_taken(good, tmp_path):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**8,)}
    np.lib.format.write_array_header_1_0(header, claim)
    liar = rewrite(good, tmp_path / "liar", "arrays/0.npy", lambda _: header.getvalue())
    packed = rewrite(good, tmp_path / "packed", "object.json", lambda _: b" " * 10**7, ZIP_DEFLATED)
    tracemalloc.start()
    try:
        for path, message in [(liar, "claims 800,000,000 bytes"), (packed, "recompressed")]:
            with pytest.raises(SavedFileError, match=message):
                load(path)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@SEEDED
@given(st.randoms(use_true_random=True), st.integers(0, 4), st.binary(max_size=4))
def test_a_damaged_file_is_refused_or_gives_the_same_model(good, rng, cut, inserted):
    data, mutant = bytearray(good.read_bytes()), good.with_name("damaged")
    start = rng.randrange(len(data))
    data[start : start + rng.choice([cut, len(inserted)])] = inserted
    mutant.write_bytes(data)
    try:
        back = load(mutant)
    except SavedFileError:
        return
    assert_array_equal(back.predict_proba(X), load(good).predict_proba(X))


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["array", "objects", "knn", "csr"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["type", "number"]), inner),
    max_leaves=3,
)


@SEEDED
@given(st.randoms(use_true_random=True), JSON)
def test_an_edited_tree_loads_or_raises_our_error(good, rng, value):
    def edit(text):
        node = tree = json.loads(text)
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (node[key] and isinstance(node[key], dict | list)) or rng.random() < 0.1:
                node[key] = value
                return json.dumps(tree)
            node = node[key]

    try:
        back = load(rewrite(good, good.with_name("edited"), "object.json", edit))
    except SavedFileError:
        return
    assert hasattr(back, "get_params")


def test_loading_imports_only_what_the_file_names(good):
    code = "import bovw, sys; bovw.load(sys.argv[1]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, good], capture_output=True, check=True)
    modules = set(done.stdout.decode().split())
    assert "bovw.classifiers" in modules
    assert not modules & {"sklearn.decomposition", "bovw.retrieval", "matplotlib", "filelock"}


@pytest.mark.parametrize(
    ("model", "rows", "attributes"),
    [
        (KNN(3), X, "rows_ labels_ lengths_ stretch_ class_prior_ classes_"),
        (KNN(3), sparse.csr_array(X), "rows_ row_columns_ row_starts_"),
        (NaiveBayes(), X, "classes_ class_log_prior_ feature_log_prob_"),
        (LinearClassifier(), X, "classes_ coef_ intercept_ empty_proba_"),
        (TfIdf(), X, "idf_"),
    ],
    ids=["knn", "sparse knn", "bayes", "linear", "tf-idf"],
)
def test_arrays_that_disagree_in_shape_are_refused(model, rows, attributes, path):
    for attribute in attributes.split():
        setattr(model, attribute, getattr(model.fit(rows, Y), attribute)[..., :-1])
        save(model, path)
        with pytest.raises(SavedFileError, match="damaged"):
            load(path)


@pytest.mark.parametrize(
    ("attribute", "change"), [("labels_", 1), ("row_columns_", 1), ("n_neighbors_", -3)]
)
def test_numbers_that_point_outside_an_array_are_refused(attribute, change, path):
    knn = KNN(3).fit(sparse.csr_array(X), Y)
    setattr(knn, attribute, getattr(knn, attribute) + change)
    save(knn, path)
    with pytest.raises(SavedFileError, match="damaged"):
        load(path)
