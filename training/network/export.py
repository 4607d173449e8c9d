"""Joins the backbone and the heads, and writes them as ONNX."""

import io

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from training.image_ops import HEIGHT, WIDTH
from training.network.backbone import Backbone
from training.network.heads import EMBEDDING_SIZE, LinearMap
from weathercam.recognition.classes import WEATHER_CLASSES
from weathercam.recognition.features.network import INPUT_NAME, OUTPUT_NAMES, SCORE_NAMES


class Network(nn.Module):
    """From BGR bytes to the embedding, the scores and the relative terms."""

    def __init__(self, heads: LinearMap) -> None:
        super().__init__()
        self.backbone = Backbone()
        for name, values in vars(heads).items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        # The standardisation is not folded into the weights, which are exported with only 16 bits.
        outputs = (self.backbone(pixels) - self.mean) / self.scale @ self.weights + self.bias
        return tuple(outputs.split([EMBEDDING_SIZE, len(SCORE_NAMES), len(WEATHER_CLASSES)], 1))


def export_network(heads: LinearMap) -> bytes:
    """Return the graph with 16-bit weights, which halves its size. The runtime widens them once, when it loads."""
    file, example = io.BytesIO(), torch.zeros(1, HEIGHT, WIDTH, 3, dtype=torch.uint8)
    names = {"input_names": [INPUT_NAME], "output_names": OUTPUT_NAMES}
    torch.onnx.export(Network(heads).eval(), (example,), file, dynamo=False, opset_version=17, **names)
    model = onnx.load_from_string(file.getvalue())
    for weight in model.graph.initializer:
        if len(weight.dims) > 1 and weight.data_type == onnx.TensorProto.FLOAT:
            name = weight.name
            weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))
    return bytes(model.SerializeToString())
