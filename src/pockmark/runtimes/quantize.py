"""Writes INT8 into a float ONNX graph as Q/DQ nodes, from the ranges stored in its metadata."""

import json
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from pockmark.pipeline.interfaces import Array

RANGES_KEY = "int8_ranges"

# These move values without changing them, so their inputs and outputs share one scale.
_MOVERS = {"Concat", "Split", "Slice", "Resize", "MaxPool"}


@dataclass(frozen=True)
class Scheme:
    unsigned: bool
    weight_limit: int


# Without VNNI a CPU sums pairs of products in 16 bits, which full-range weights would overflow.
FOR_CPU = Scheme(unsigned=True, weight_limit=63)
# TensorRT takes only signed values around zero.
FOR_TENSORRT = Scheme(unsigned=False, weight_limit=127)


def scale_groups(graph: onnx.GraphProto) -> list[list[str]]:
    """The tensors to quantise: whatever feeds a convolution, grouped by scale."""
    makers = {name: node for node in graph.node for name in node.output}

    def sources(name: str) -> list[str]:
        node = makers[name]
        if node.op_type not in _MOVERS:
            return [name]
        moved = node.input if node.op_type == "Concat" else node.input[:1]
        return [source for tensor in moved for source in sources(tensor)]

    groups: list[set[str]] = []
    for node in graph.node:
        if node.op_type in ("Conv", "ConvTranspose"):
            group = set(sources(node.input[0]))
            joined = [other for other in groups if other & group]
            groups = [other for other in groups if not other & group] + [group.union(*joined)]
    return [sorted(group) for group in groups]


def has_ranges(float_onnx: bytes) -> bool:
    return any(
        entry.key == RANGES_KEY for entry in onnx.load_from_string(float_onnx).metadata_props
    )


def quantize(float_onnx: bytes, scheme: Scheme) -> bytes:
    model = onnx.load_from_string(float_onnx)
    graph = model.graph
    ranges = json.loads({entry.key: entry.value for entry in model.metadata_props}[RANGES_KEY])
    weights = {tensor.name: tensor for tensor in graph.initializer}

    def constant(name: str, value: Array) -> str:
        graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    steps: dict[str, list[str]] = {}
    for group in scale_groups(graph):
        low, high = min(ranges[name][0] for name in group), max(ranges[name][1] for name in group)
        unsigned = scheme.unsigned and low >= 0
        step = np.array(max(-low, high, 1e-6) / (255 if unsigned else 127), np.float32)
        zero = np.zeros((), np.uint8 if unsigned else np.int8)
        names = [constant(f"{group[0]}/step", step), constant(f"{group[0]}/zero", zero)]
        steps.update(dict.fromkeys(group, names))

    nodes = []
    for node in graph.node:
        node.input[:] = [f"{name}/dq" if name in steps else name for name in node.input]
        if node.op_type in ("Conv", "ConvTranspose"):
            name, axis = node.input[1], int(node.op_type == "ConvTranspose")
            weight = numpy_helper.to_array(weights[name])
            others = tuple(other for other in range(4) if other != axis)
            peak = np.maximum(abs(weight).max(axis=others), 1e-8)
            step = (peak / scheme.weight_limit).astype(np.float32)
            zero = np.zeros(len(step), np.int8)
            names = [constant(f"{name}/step", step), constant(f"{name}/zero", zero)]
            nodes += _round_trip(name, names, axis)
            node.input[1] = f"{name}/dq"
        nodes.append(node)
        for name in node.output:
            if name in steps:
                nodes += _round_trip(name, steps[name], 1)
    graph.ClearField("node")
    graph.node.extend(nodes)
    return bytes(model.SerializeToString())


def _round_trip(name: str, step_and_zero: list[str], axis: int) -> list[onnx.NodeProto]:
    return [
        helper.make_node("QuantizeLinear", [name, *step_and_zero], [f"{name}/q"], axis=axis),
        helper.make_node(
            "DequantizeLinear", [f"{name}/q", *step_and_zero], [f"{name}/dq"], axis=axis
        ),
    ]
