"""Measures the range of each tensor that INT8 will hold, and stores it in the ONNX file."""

import json
from pathlib import Path

import numpy as np
import onnx

from pockmark.pipeline.interfaces import Array
from pockmark.runtimes.openvino_runtime import OpenVinoNetwork
from pockmark.runtimes.quantize import RANGES_KEY, scale_groups


def store_ranges(path: Path, images: Array) -> None:
    probed = onnx.load(path)
    names = [name for group in scale_groups(probed.graph) for name in group]
    probed.graph.ClearField("output")
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    network = OpenVinoNetwork(probed.SerializeToString())
    extremes = []
    for image in images:
        outputs = network(image[None])
        extremes.append([(outputs[name].min(), outputs[name].max()) for name in names])
    lows, highs = np.transpose(extremes)
    # The odd image's extreme would cost every other its precision.
    limits = np.stack([np.percentile(lows, 10, axis=1), np.percentile(highs, 90, axis=1)], axis=1)
    model = onnx.load(path)
    ranges = dict(zip(names, limits.round(5).tolist(), strict=True))
    onnx.helper.set_model_props(model, {RANGES_KEY: json.dumps(ranges)})
    onnx.save(model, path)
