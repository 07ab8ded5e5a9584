import numba
import numpy as np
import pytest

from bovw._runtime.simd import load, store


def test_numbas_bounds_check_covers_every_lane():
    @numba.njit(boundscheck=True)
    def double(values, source, target):
        store(values, target, load(values, source, 8) * 2)

    values = np.arange(10, dtype=np.float32)
    double(values, 2, 1)
    assert values.tolist() == [0, 4, 6, 8, 10, 12, 14, 16, 18, 9]
    for offsets in [(3, 0), (-1, 0), (0, 3), (0, -1)]:
        with pytest.raises(IndexError):
            double(values, *offsets)
