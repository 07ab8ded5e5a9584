"""The pretrained peer: a frozen ImageNet ResNet-18 with logistic regression.

It needs torch, safetensors and huggingface_hub, and downloads the weights once.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.nn import functional

from benchmarks.peers import on_all_cores

_MEAN, _DEVIATION = np.float32([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]])


def resnet18(train: Sequence[str], labels: Sequence[str], test: Sequence[str]) -> np.ndarray:
    torch.set_num_threads(1)
    paths = [*train, *test]
    rows = np.vstack(on_all_cores(_features, [paths[i : i + 8] for i in range(0, len(paths), 8)]))
    classifier = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=300))
    return classifier.fit(rows[: len(train)], labels).predict(rows[len(train) :])


@torch.inference_mode()
def _features(paths: Sequence[str]) -> np.ndarray:
    pixels = np.array([cv2.resize(cv2.imread(path), (224, 224))[..., ::-1] for path in paths])
    x = torch.from_numpy((pixels - _MEAN) / _DEVIATION).permute(0, 3, 1, 2)
    x = functional.max_pool2d(_convolve(x, "conv1", 2).relu_(), 3, 2, 1)
    for layer in range(1, 5):
        for block in range(2):
            name, stride = f"layer{layer}.{block}", 2 if layer > 1 and not block else 1
            shortcut = _convolve(x, f"{name}.downsample.0", 2) if stride == 2 else x
            x = _convolve(_convolve(x, f"{name}.conv1", stride).relu_(), f"{name}.conv2", 1)
            x = x.add_(shortcut).relu_()
    return x.mean(dim=(2, 3)).numpy()


def _convolve(x: torch.Tensor, name: str, stride: int) -> torch.Tensor:
    weight, bias = _layers()[name]
    return functional.conv2d(x, weight, bias, stride, weight.shape[-1] // 2)


@cache
def _layers() -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
    """Each convolution, with its batch normalisation folded in."""
    saved, layers = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")), {}
    for name in (key.removesuffix(".weight") for key, value in saved.items() if value.ndim == 4):
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        gain = saved[f"{norm}.weight"] / (saved[f"{norm}.running_var"] + 1e-5).sqrt()
        weight = saved[f"{name}.weight"] * gain[:, None, None, None]
        bias = saved[f"{norm}.bias"] - saved[f"{norm}.running_mean"] * gain
        layers[name] = weight.contiguous(memory_format=torch.channels_last), bias
    return layers
