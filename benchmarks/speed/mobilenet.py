"""MobileNetV3-Large (Howard et al. 2019, table 1) as an ONNX graph with batch norm folded in.

Its weights are random: they make no difference to its speed, and so nothing need be downloaded.
"""

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

# kernel, expanded channels, output channels, squeeze-and-excite channels, activation, stride
BLOCKS = [
    (3, 16, 16, 0, "Relu", 1),
    (3, 64, 24, 0, "Relu", 2),
    (3, 72, 24, 0, "Relu", 1),
    (5, 72, 40, 24, "Relu", 2),
    *[(5, 120, 40, 32, "Relu", 1)] * 2,
    (3, 240, 80, 0, "HardSwish", 2),
    (3, 200, 80, 0, "HardSwish", 1),
    *[(3, 184, 80, 0, "HardSwish", 1)] * 2,
    (3, 480, 112, 120, "HardSwish", 1),
    (3, 672, 112, 168, "HardSwish", 1),
    (5, 672, 160, 168, "HardSwish", 2),
    *[(5, 960, 160, 240, "HardSwish", 1)] * 2,
]


def build_model() -> bytes:
    random = np.random.default_rng(0)
    nodes: list[NodeProto] = []
    weights: list[TensorProto] = []

    def add_node(operator: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"n{len(nodes)}"], None, None, None, None, **attributes))
        return str(nodes[-1].output[0])

    def add_convolution(
        x: str, in_channels: int, out_channels: int, kernel: int = 1, stride: int = 1, group: int = 1
    ) -> str:
        shape = (out_channels, in_channels // group, kernel, kernel)
        for values in (random.normal(0, np.prod(shape[1:]) ** -0.5, shape), random.normal(0, 0.1, out_channels)):
            weights.append(numpy_helper.from_array(values.astype(np.float32), f"w{len(weights)}"))
        names = (weight.name for weight in weights[-2:])
        return add_node("Conv", x, *names, strides=[stride] * 2, pads=[kernel // 2] * 4, group=group)

    x, channels = add_node("HardSwish", add_convolution("pixels", 3, 16, 3, 2)), 16
    for kernel, expanded, out_channels, squeezed, activation, stride in BLOCKS:
        y = x if expanded == channels else add_node(activation, add_convolution(x, channels, expanded))
        y = add_node(activation, add_convolution(y, expanded, expanded, kernel, stride, group=expanded))
        if squeezed:
            gate = add_node("Relu", add_convolution(add_node("GlobalAveragePool", y), expanded, squeezed))
            y = add_node("Mul", y, add_node("HardSigmoid", add_convolution(gate, squeezed, expanded), alpha=1 / 6))
        y = add_convolution(y, expanded, out_channels)
        x = add_node("Add", x, y) if stride == 1 and channels == out_channels else y
        channels = out_channels
    x = add_node("GlobalAveragePool", add_node("HardSwish", add_convolution(x, 160, 960)))
    x = add_convolution(add_node("HardSwish", add_convolution(x, 960, 1280)), 1280, 4)
    inputs = [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [1, 3, 224, 224])]
    outputs = [helper.make_tensor_value_info(x, TensorProto.FLOAT, [1, 4, 1, 1])]
    graph = helper.make_graph(nodes, "mobilenetv3", inputs, outputs, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
