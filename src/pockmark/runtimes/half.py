"""Writes FP16 into a float ONNX graph. Its input and outputs keep their types."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def to_half(float_onnx: bytes) -> bytes:
    """Boxes are decoded in FP16 too, which holds a tile's coordinates to a quarter of a pixel."""
    model = onnx.load_from_string(float_onnx)
    graph = model.graph
    # Resize takes its factors as float32 whatever it resizes.
    factors = {name for node in graph.node if node.op_type == "Resize" for name in node.input[1:]}
    for node in reversed(graph.node):
        factors.update(node.input if factors & set(node.output) and node.op_type != "Shape" else [])
    for tensor in graph.initializer:
        if tensor.name not in factors:
            _halve(tensor)
    outputs = [value.name for value in graph.output]
    for node in (node for node in graph.node if not factors & set(node.output)):
        for names in (node.input, node.output):
            names[:] = [f"{name}/half" if name in outputs else name for name in names]
        for attribute in node.attribute:
            if (node.op_type, attribute.name, attribute.i) == ("Cast", "to", TensorProto.FLOAT):
                attribute.i = TensorProto.FLOAT16
            elif attribute.HasField("t"):
                _halve(attribute.t)
    graph.node.extend(
        helper.make_node("Cast", [f"{name}/half"], [name], f"{name}/cast", to=TensorProto.FLOAT)
        for name in outputs
    )
    graph.ClearField("value_info")
    return bytes(model.SerializeToString())


def _halve(tensor: TensorProto) -> None:
    if tensor.data_type == TensorProto.FLOAT:
        half = numpy_helper.to_array(tensor).astype(np.float16)
        tensor.CopyFrom(numpy_helper.from_array(half, tensor.name))
