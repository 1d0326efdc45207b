"""A trained network as portable ONNX, and back."""

import logging
import warnings
from pathlib import Path

import onnx
import onnxslim
import torch
from onnx import numpy_helper

from pockmark.errors import BundleError
from pockmark.gpu.agreement import output_faults
from pockmark.pipeline.interfaces import Array
from pockmark.runtimes.openvino_runtime import OpenVinoNetwork
from pockmark.training.learners.base import Learner

OPSET = 17  # the newest that onnx2torch reads


def export(learner: Learner, images: Array, path: Path) -> OpenVinoNetwork:
    """Refuses a graph that disagrees with the network's own library on `images`."""
    example = torch.from_numpy(images[: 2 if learner.batched else 1])
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        expected = learner.by_its_library(torch.from_numpy(images))
        served = learner.for_export()
        shapes = {name: output.shape for name, output in served(example).items()}
        torch.onnx.export(
            served,
            (example,),
            path,
            input_names=["images"],
            output_names=list(shapes),
            dynamic_axes={n: {0: "batch"} for n in ["images", *shapes] if learner.batched},
            opset_version=OPSET,
            training=torch.onnx.TrainingMode.PRESERVE,
            do_constant_folding=learner.folded,
            dynamo=False,
        )
    model = onnx.load(path)
    if learner.folded:
        model = onnxslim.slim(model, skip_fusion_patterns=["FusionGemm"])
    else:
        _name_every_weight(model.graph)
    for output in model.graph.output:  # Triton needs them, and tracing loses some
        dims = output.type.tensor_type.shape.dim
        for dim, size in zip(dims[1:], shapes[output.name][1:], strict=True):
            dim.dim_value = size
    onnx.save(model, path)
    network = OpenVinoNetwork(path.read_bytes())
    if fault := next(output_faults(network(images), expected, "fp32"), None):
        raise BundleError(f"the exported {path.stem} disagrees with its library: {fault}")
    return network


def _name_every_weight(graph: onnx.GraphProto) -> None:
    """Export stores equal weights once, behind `Identity` nodes that onnx2torch does not follow."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        if node.op_type == "Identity" and node.input[0] in weights:
            twin = graph.initializer.add()
            twin.CopyFrom(weights[node.input[0]])
            twin.name = node.output[0]
            graph.node.remove(node)


def exported_weights(float_onnx: bytes) -> dict[str, torch.Tensor]:
    weights = onnx.load_from_string(float_onnx).graph.initializer
    return {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in weights}
