"""The parts of VLFeat that the peers use, through ctypes, which releases the GIL in each call."""

import ctypes
import os
from ctypes import POINTER, c_double, c_float, c_int, c_size_t, c_uint, c_void_p
from ctypes.util import find_library
from functools import cache

import numpy as np

_FLOAT = 1
_IMPROVED_FISHER = 3


class _Dsift(ctypes.Structure):
    _fields_ = (
        ("geometry", c_int * 13),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("n_frames", c_int),
        ("n_dims", c_int),
        ("frames", POINTER(c_double)),
        ("descriptors", POINTER(c_float)),
    )


@cache
def library() -> ctypes.CDLL:
    path = os.environ.get("VLFEAT") or find_library("vl")
    if not path:
        raise OSError("Set VLFEAT to the path of libvl.so; docs/benchmarks.md says how.")
    vl = ctypes.CDLL(path)
    vl.vl_dsift_new_basic.restype = POINTER(_Dsift)
    for name in ("new", "get_means", "get_covariances", "get_priors"):
        getattr(vl, f"vl_gmm_{name}").restype = c_void_p
    return vl


def dense_sift(grey: np.ndarray, step: int, patch_size: int = 16) -> tuple[np.ndarray, np.ndarray]:
    """Descriptors in the fast (flat window) mode, and their places as fractions of the image."""
    vl, image = library(), np.ascontiguousarray(grey, np.float32)
    handle = vl.vl_dsift_new_basic(image.shape[1], image.shape[0], step, patch_size // 4)
    state = handle.contents
    state.flat_window = 1
    vl.vl_dsift_process(handle, _pointer(image))
    descriptors = np.ctypeslib.as_array(state.descriptors, (state.n_frames, 128)).copy()
    places = np.ctypeslib.as_array(state.frames, (state.n_frames, 4))[:, :2] / image.shape[::-1]
    vl.vl_dsift_delete(handle)
    return descriptors, places.astype(np.float32)


class Mixture:
    """VLFeat's Gaussian mixture and improved Fisher vector."""

    def __init__(self, points: np.ndarray, n_modes: int, iterations: int = 30) -> None:
        vl = library()
        self._sizes = c_size_t(points.shape[1]), c_size_t(n_modes)
        gmm = c_void_p(vl.vl_gmm_new(c_uint(_FLOAT), *self._sizes))
        vl.vl_gmm_set_max_num_iterations(gmm, c_size_t(iterations))
        vl.vl_gmm_cluster(gmm, _pointer(points), c_size_t(len(points)))
        self._means = c_void_p(vl.vl_gmm_get_means(gmm))
        self._covariances = c_void_p(vl.vl_gmm_get_covariances(gmm))
        self._priors = c_void_p(vl.vl_gmm_get_priors(gmm))

    def fisher_vector(self, points: np.ndarray) -> np.ndarray:
        row = np.empty(2 * self._sizes[0].value * self._sizes[1].value, np.float32)
        model = self._means, *self._sizes, self._covariances, self._priors
        data = _pointer(points), c_size_t(len(points))
        library().vl_fisher_encode(_pointer(row), c_uint(_FLOAT), *model, *data, _IMPROVED_FISHER)
        return row


def use_threads(count: int) -> None:
    """Set the OpenMP threads inside each call."""
    library().vl_set_num_threads(c_size_t(count))


def _pointer(array: np.ndarray) -> c_void_p:
    assert array.dtype == np.float32
    assert array.flags.c_contiguous
    return array.ctypes.data_as(c_void_p)
