"""Saving and loading the classes of users."""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import bovw
from bovw.storage import Saved, register, registry

X = np.random.default_rng(0).poisson(3, (24, 6)).astype(float)
Y = np.arange(24) % 2


@pytest.fixture(autouse=True)
def empty_registry(monkeypatch):
    monkeypatch.setattr(registry, "CLASSES", {})
    monkeypatch.setattr(registry, "NAMES", {})


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(obj):
        bovw.save(obj, tmp_path / "model.bovw")
        return bovw.load(tmp_path / "model.bovw")

    return reloaded


class Shift(TransformerMixin, BaseEstimator):
    def __init__(self, share=1.0):
        self.share, self.spread = share, None

    def fit(self, X, y=None):
        self.mean_, self._least, self.spread = X.mean(axis=0), X.min(), X.std()
        return self

    def transform(self, X):
        return (X - self.share * self.mean_ - self._least) / self.spread


class Locking(Shift):
    def __init__(self, share=1.0):
        super().__init__(share)
        self.lock = threading.Lock()


def test_all_the_state_of_a_registered_class_is_kept(reloaded):
    register(Shift), register(SVC)
    model = make_pipeline(Shift(0.5), SVC(C=3)).fit(X, Y)
    assert_array_equal(reloaded(model).decision_function(X + 1), model.decision_function(X + 1))


def test_a_subclass_of_ours_keeps_what_it_adds(reloaded):
    @register
    class Counting(bovw.TfIdf):
        def fit(self, X, y=None):
            self.count_ = len(X)
            return super().fit(X)

    back = reloaded(Counting().fit(X))
    assert (type(back), back.count_) == (Counting, 24)
    assert_array_equal(back.transform(X), bovw.TfIdf().fit_transform(X))


def test_a_declaration_leaves_state_out_and_checks_the_rest(reloaded):
    with pytest.raises(bovw.BovwError, match=r"Locking\.lock.*Saved"):
        reloaded(register(Locking)().fit(X))

    @register
    class Declared(Locking):
        saved = Saved(learned=("mean_", "_least", "spread"))

        def check_saved(self):
            if self.spread <= 0:
                raise ValueError("no spread")

    assert_array_equal(reloaded(Declared().fit(X)).transform(X), Shift().fit_transform(X))
    with pytest.raises(bovw.SavedFileError, match="no spread"):
        reloaded(Declared().fit(0 * X))


def test_records_need_no_declaration(reloaded):
    @register
    class Span(NamedTuple):
        low: float
        high: float

    @register
    @dataclass(frozen=True)
    class Scale:
        span: Span

    register(Shift)
    step = Shift().fit(X)
    step.scale_ = Scale(Span(1.0, np.inf))
    assert reloaded(step).scale_.span.high == np.inf


def test_a_renamed_class_opens_old_files_and_a_clash_is_named(tmp_path):
    bovw.save(register(Shift)().fit(X), tmp_path / "old.bovw")
    with pytest.warns(UserWarning, match="in place of"):
        register(name="Shift")(Locking)
    assert type(bovw.load(tmp_path / "old.bovw")) is Locking


def test_a_file_cannot_replace_a_method(reloaded, monkeypatch, tmp_path):
    step = register(Shift)().fit(X)
    step.describe = 1
    reloaded(step)
    monkeypatch.setattr(Shift, "describe", lambda self: 2, raising=False)
    with pytest.raises(bovw.SavedFileError, match="describe"):
        bovw.load(tmp_path / "model.bovw")


def test_what_cannot_be_rebuilt_is_refused(reloaded):
    class Loose:
        def __init__(self, **options): ...

    for wrong, message in [(Shift(), "takes a class"), (Loose, r"\*\*options")]:
        with pytest.raises(bovw.BovwError, match=message):
            register(wrong)
    with pytest.raises(bovw.BovwError, match=r"log1p.*holds no code"):
        reloaded(register(FunctionTransformer)(np.log1p).fit(X))


def test_set_output_survives(reloaded):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = make_pipeline(bovw.TfIdf(), StandardScaler()).set_output(transform="pandas").fit(frame)
    pd.testing.assert_frame_equal(reloaded(model).transform(frame), model.transform(frame))
