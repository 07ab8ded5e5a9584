"""Download the two networks, and save them in OpenVINO's format."""

from pathlib import Path

import nncf
import numpy as np
import openvino
from huggingface_hub import hf_hub_download
from openvino import opset13 as ops
from openvino.preprocess import ColorFormat, PrePostProcessor
from safetensors.numpy import load_file

from benchmarks.networks import SIDE, model_file, pixels
from bovw import load_dataset

_MEAN, _DEVIATION = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]  # of ImageNet, in RGB
_CALIBRATION_IMAGES = 16  # from the training part of each data set


def export(network: str, data: Path) -> None:
    if network == "resnet18":
        model = _quantised(_taking_bytes(_resnet18()), data)
    else:
        model = _taking_bytes(_dinov2())
    openvino.save_model(model, model_file(network), compress_to_fp16=False)


def _taking_bytes(model: openvino.Model) -> openvino.Model:
    """The model, with the steps from OpenCV's pixels to its own input compiled in."""
    steps = PrePostProcessor(model)
    tensor = steps.input().tensor().set_element_type(openvino.Type.u8)
    tensor.set_layout(openvino.Layout("NHWC")).set_color_format(ColorFormat.BGR)
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    conversion = steps.input().preprocess().convert_color(ColorFormat.RGB)
    conversion.convert_element_type(openvino.Type.f32).mean(_MEAN).scale(_DEVIATION)
    return steps.build()


def _quantised(model: openvino.Model, data: Path) -> openvino.Model:
    rng, sets = np.random.default_rng(0), sorted(data.glob("*/train"))
    drawn = [rng.permutation(load_dataset(folder)[0])[:_CALIBRATION_IMAGES] for folder in sets]
    paths = np.concatenate(drawn).tolist()
    return nncf.quantize(model, nncf.Dataset(paths, pixels), subset_size=len(paths))


def _resnet18() -> openvino.Model:
    """Built from the weights alone, which spares installing timm and torchvision."""
    saved = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))

    def convolve(x: openvino.Node, name: str, stride: int) -> openvino.Node:
        """A convolution, with its batch normalisation folded in."""
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        gain = saved[f"{norm}.weight"] / np.sqrt(saved[f"{norm}.running_var"] + 1e-5)
        weight = saved[f"{name}.weight"] * gain[:, None, None, None]
        bias = saved[f"{norm}.bias"] - saved[f"{norm}.running_mean"] * gain
        pads = [weight.shape[-1] // 2] * 2
        x = ops.convolution(x, weight, [stride] * 2, pads, pads, [1, 1])
        return ops.add(x, bias[None, :, None, None])

    image = ops.parameter([1, 3, SIDE, SIDE], np.float32, name="image")
    x = ops.relu(convolve(image, "conv1", 2))
    x = ops.max_pool(x, [2, 2], [1, 1], [1, 1], [1, 1], [3, 3]).output(0)
    for layer in range(1, 5):
        for block in range(2):
            name, stride = f"layer{layer}.{block}", 2 if layer > 1 and not block else 1
            shortcut = convolve(x, f"{name}.downsample.0", 2) if stride == 2 else x
            x = convolve(ops.relu(convolve(x, f"{name}.conv1", stride)), f"{name}.conv2", 1)
            x = ops.relu(ops.add(x, shortcut))
    return openvino.Model([ops.reduce_mean(x, [2, 3])], [image])


def _dinov2() -> openvino.Model:
    """Its output is the class token, followed by the mean of the patch tokens."""
    import torch
    from transformers import Dinov2Model

    class Pooled(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = Dinov2Model.from_pretrained("facebook/dinov2-small")

        def forward(self, image: torch.Tensor) -> torch.Tensor:
            tokens = self.network(image).last_hidden_state
            return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)

    example = torch.zeros(1, 3, SIDE, SIDE)
    return openvino.convert_model(Pooled().eval(), example_input=example, input=[*example.shape])
