import numpy as np

from bovw.evaluation import suspects


def test_many_wide_rows_are_narrowed_without_changing_the_suspects(monkeypatch):
    rng, classes = np.random.default_rng(0), np.arange(90) % 3
    rows = np.float32(rng.normal(size=(90, 500)) + 0.4 * rng.normal(size=(3, 500))[classes])
    rows[7], rows[10] = 0, rows[13]  # a blank image and a copy
    classes[[2, 40]] = 0
    wide = suspects.rank_wrong_labels(rows, classes, np.arange(90))
    monkeypatch.setattr(suspects, "_MANY_ROWS", 10)
    narrow = suspects.rank_wrong_labels(rows, classes, np.arange(90))
    assert {one[:2] for one in narrow[:2]} == {one[:2] for one in wide[:2]} == {(2, 2), (40, 1)}
    squares = suspects._narrowed(rows) @ suspects._narrowed(rows).T
    np.testing.assert_allclose(squares, rows @ rows.T, rtol=2e-3, atol=1e-2)
