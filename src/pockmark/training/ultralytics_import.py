"""Turns a network that ultralytics trained elsewhere into one that a bundle can hold."""

import ast
import shutil
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import compose, parser

from pockmark.errors import BundleError, UsageError
from pockmark.gpu.agreement import output_faults, probe_images
from pockmark.pipeline.interfaces import Array
from pockmark.runtimes.openvino_runtime import OpenVinoNetwork, run_once
from pockmark.system.extras import require
from pockmark.training.ultralytics_outputs import from_shares, in_order, strongest_rows

_TOP_K = 512
_MAX_MEGABYTES = 2000
_PICKLE_STARTS = (b"PK\x03\x04", b"\x80")


@dataclass(frozen=True)
class Foreign:
    onnx: bytes
    classes: list[str]
    side_px: int
    outlines: bool
    batched: bool


@dataclass(frozen=True)
class _Original:
    model: onnx.ModelProto
    run: Callable[[Array], list[Array]]  # by its own library, on float images


def convert(path: Path, *, allow_pickle: bool, side_px: int | None) -> Foreign:
    """Refuses the result unless it gives what the original gives."""
    if not path.is_file() or path.stat().st_size > _MAX_MEGABYTES * 10**6:
        raise UsageError(f"{path} is not a file of up to {_MAX_MEGABYTES} MB")
    data = path.read_bytes()
    if not data.startswith(_PICKLE_STARTS):
        original = _read_onnx(path, data)
    elif allow_pickle:
        original = _read_pickle(path, side_px)
    else:
        raise UsageError(
            f"{path} is a pickle, which can run any code as it loads: "
            "add --allow-pickle if you trust it, or export it to ONNX"
        )
    model = original.model
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    side_px, batched = _side_px(path, model, metadata, side_px)
    images = probe_images("detector", side_px, 2)
    floats = (images / np.float32(255)).transpose(0, 3, 1, 2)
    outputs = [
        np.concatenate(of) for of in zip(*(original.run(x[None]) for x in floats), strict=True)
    ]
    layout = _Layout.of(path, outputs, metadata, side_px)
    wrapped = _wrap(model, layout, outputs, batched).SerializeToString()
    if fault := next(
        output_faults(OpenVinoNetwork(wrapped)(images), layout.read(outputs), "fp32"), None
    ):
        raise BundleError(f"{path} cannot be imported, as its copy disagrees with it: {fault}")
    return Foreign(wrapped, layout.classes, side_px, len(outputs) > 1, batched)


def _read_onnx(path: Path, data: bytes) -> _Original:
    try:
        model = onnx.load_from_string(data)
        if any(t.data_location == onnx.TensorProto.EXTERNAL for t in model.graph.initializer):
            raise UsageError(f"{path} keeps its weights in another file: export it as one")
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise UsageError(f"{path} is neither ultralytics weights nor a whole ONNX file") from error

    def run(images: Array) -> list[Array]:
        try:
            return run_once(data, images)
        except RuntimeError as error:
            cause = [line for line in str(error).splitlines() if line.strip()][-1]
            raise UsageError(f"{path} cannot be run: {cause[:200]}") from error

    return _Original(model, run)


def _read_pickle(path: Path, side_px: int | None) -> _Original:
    require("train", "importing .pt weights", "torch", "ultralytics", "onnxslim")
    import torch
    from ultralytics import YOLO

    from pockmark.training.export import OPSET

    # It exports beside the weights, and tracing warns of much.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        try:
            loaded = YOLO(shutil.copyfile(path, Path(folder, "weights.pt")))
            size = {"imgsz": side_px} if side_px else {}
            exported = loaded.export(
                format="onnx", dynamic=True, simplify=False, opset=OPSET, **size
            )
        except Exception as error:  # a pickle may raise anything
            cause = " ".join(str(error).split())[:200]
            raise UsageError(f"ultralytics cannot load and export {path}: {cause}") from error
        model = onnx.load(exported)

    def run(images: Array) -> list[Array]:
        with torch.no_grad():
            first = loaded.model.float().eval()(torch.from_numpy(images))[0]
        return [output.numpy() for output in ([first] if torch.is_tensor(first) else first)]

    return _Original(model, run)


def _side_px(
    path: Path, model: onnx.ModelProto, metadata: dict[str, str], given: int | None
) -> tuple[int, bool]:
    """The side of its images, and whether it takes any number of them."""
    tensor = model.graph.input[0].type.tensor_type
    dims = [dim.dim_value for dim in tensor.shape.dim]
    if len(dims) != 4 or dims[1] != 3 or dims[2] != dims[3] or dims[0] > 1 or tensor.elem_type != 1:
        raise UsageError(
            f"{path} must take square float32 images, as N x 3 x S x S with N 1 or free"
        )
    side_px = dims[2] or given or max(_literal(metadata.get("imgsz", "[0]")) or [0])
    if not side_px or side_px % 32 or not 64 <= side_px <= 2048:
        raise UsageError(f"{path} needs --tile: the size it was trained at, a multiple of 32")
    return side_px, dims[0] == 0


def _literal(text: str) -> list[int] | dict[int, str] | None:
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, RecursionError):
        return None
    return value if isinstance(value, list | dict) else None


@dataclass(frozen=True)
class _Layout:
    """`dense`: N x (xywh, classes) x anchors. `rows`: N x K x (xyxy, confidence, class).
    `shares`, from RT-DETR: rows that start with xywh from 0 to 1. Mask coefficients follow any.
    """

    kind: str
    classes: list[str]
    side_px: int

    @classmethod
    def of(
        cls, path: Path, outputs: list[Array], metadata: dict[str, str], side_px: int
    ) -> "_Layout":
        names = _literal(metadata.get("names", ""))
        classes = [str(name) for name in names.values()] if isinstance(names, dict) else []
        ranks = [output.ndim for output in outputs]
        if metadata.get("task", "detect") in ("detect", "segment") and ranks in ([3], [3, 4]):
            (_, down, across), masks = outputs[0].shape, sum(o.shape[1] for o in outputs[1:])
            if across == 6 + masks:
                in_shares = abs(outputs[0][..., :4]).max() <= 1 and outputs[0].any()
                if classes:
                    return cls("shares" if in_shares else "rows", classes, side_px)
            elif down < across and len(classes) in (0, count := down - 4 - masks) and count > 0:
                return cls("dense", classes or [str(n) for n in range(count)], side_px)
        shapes = " and ".join(" x ".join(map(str, output.shape[1:])) for output in outputs)
        raise UsageError(
            f"{path} gives {shapes}, which is not an ultralytics detector or -seg network"
        )

    def read(self, outputs: list[Array]) -> dict[str, Array]:
        if self.kind == "dense":
            return strongest_rows(outputs, len(self.classes))
        rows = from_shares(outputs[0], self.side_px) if self.kind == "shares" else outputs[0]
        return in_order(rows, outputs[1:])


def _wrap(
    model: onnx.ModelProto, layout: _Layout, outputs: list[Array], batched: bool
) -> onnx.ModelProto:
    """Puts scaling before the graph, and box decoding and top-K after it."""
    inner = compose.add_prefix(model, "inner/").graph
    side, count, dense = layout.side_px, len(layout.classes), layout.kind == "dense"
    top_k = min(_TOP_K, outputs[0].shape[2 if dense else 1])
    width = 6 + sum(output.shape[1] for output in outputs[1:])
    batch, in_pixels = "batch" if batched else 1, layout.kind == "rows"
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    results = [f"float[{batch}, {top_k}, {width}] detections"]
    results += [
        f"float[{batch}, {', '.join(map(str, o.shape[1:]))}] prototypes" for o in outputs[1:]
    ]
    starts = {"xy": 0, "wh": 2, "chances": 4, "rest": 4 + (count if dense else 1), "end": 10**6}
    slices = zip(starts, list(starts)[1:], strict=False)
    columns = ["xyxy", "best", *["named"] * dense, *["rest"] * (width > 6 or not dense)]
    outer = parser.parse_graph(f"""
        wrapped (uint8[{batch}, {side}, {side}, 3] images) => ({", ".join(results)})
        <float full = {{255}}, float half = {{0.5}}, int64[1] last = {{2}},
         int64[1] k = {{{top_k}}},
         float size = {{{side if layout.kind == "shares" else 1}}}, int64[1] one = {{1}},
         int64[3] wide = {{1, 1, {width}}},
         {", ".join(f"int64[1] at_{name} = {{{at}}}" for name, at in starts.items())}>
        {{
            floats = Cast <to = 1> (images)
            planes = Transpose <perm = [0, 3, 1, 2]> (floats)
            scaled = Div (planes, full)
            table = Transpose <perm = {[0, 2, 1] if dense else [0, 1, 2]}> (raw)
            {" ".join(f"{part} = Slice (table, at_{part}, at_{to}, last)" for part, to in slices)}
            reach = Mul (wh, half)
            near = Sub (xy, reach)
            far = Add (xy, reach)
            corners = Concat <axis = 2> ({"xy, wh" if in_pixels else "near, far"})
            xyxy = Mul (corners, size)
            best, class_id = TopK <axis = 2> (chances, one)
            named = Cast <to = 1> (class_id)
            rows = Concat <axis = 2> ({", ".join(columns)})
            ranked, chosen = TopK <axis = 1> (best, k)
            places = Expand (chosen, wide)
            detections = GatherElements <axis = 1> (rows, places)
        }}""")
    renamed = {inner.input[0].name: "scaled"}
    renamed |= dict(zip((o.name for o in inner.output), ("raw", "prototypes"), strict=False))
    for node in inner.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
    nodes = [*outer.node[:3], *inner.node, *outer.node[3:]]
    outer.ClearField("node")
    outer.node.extend(nodes)
    outer.initializer.extend(inner.initializer)
    if opset < 11:
        raise UsageError(f"the ONNX has opset {opset}: export it with 11 or later")
    return onnx.helper.make_model(
        outer, opset_imports=model.opset_import, ir_version=model.ir_version
    )
