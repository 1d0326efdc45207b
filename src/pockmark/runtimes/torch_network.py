"""Runs a bundle's ONNX networks in PyTorch, batched across photos and replayed as CUDA graphs."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnx2torch
import torch

from pockmark.pipeline.interfaces import Array
from pockmark.runtimes.batcher import Batcher
from pockmark.schema.limits import MAX_BATCH

Forward = Callable[[torch.Tensor], Sequence[torch.Tensor]]

# A CUDA graph has one shape, so batches are padded to the next of these.
_BATCH_SIZES = (1, 4, 8, 16, 32, 48, MAX_BATCH)


def convert(onnx_bytes: bytes, device: torch.device) -> tuple[Forward, list[str]]:
    """The network on a device, and the names of its outputs."""
    model = onnx.load_from_string(onnx_bytes)
    module = onnx2torch.convert(model).eval().requires_grad_(False)
    # Shapes and factors stay on the host. Reading them back would stall a GPU, and bar capture.
    on_host = {
        target: module.get_buffer(target)
        for node in module.graph.nodes
        if node.op == "get_attr" and _steers_an_operator(node, module)
        for target in [str(node.target)]
    }
    module.to(device)
    for target, tensor in on_host.items():
        module.initializers.register_buffer(target.rpartition(".")[2], tensor)

    def forward(images: torch.Tensor) -> Sequence[torch.Tensor]:
        outputs = module(images)
        return [outputs] if isinstance(outputs, torch.Tensor) else outputs

    # onnx2torch indexes with lists, which works and warns.
    warnings.filterwarnings("ignore", "Using a non-tuple sequence", module="onnx2torch")
    return forward, [value.name for value in model.graph.output]


def _steers_an_operator(constant: torch.fx.Node, module: torch.fx.GraphModule) -> bool:
    users = (type(module.get_submodule(str(user.target))).__name__ for user in constant.users)
    return not module.get_buffer(str(constant.target)).is_floating_point() or "OnnxResize" in users


class TorchNetwork:
    """May be called from many threads at once. Only the top-K rows leave the device."""

    def __init__(self, onnx_bytes: bytes, shape: Sequence[int], device: torch.device) -> None:
        forward, self._names = convert(onnx_bytes, device)
        self._input = torch.zeros(MAX_BATCH, *shape, dtype=torch.uint8, device=device)
        record = _defer
        if device.type == "cuda":
            # One graph runs at a time and is read at once, so all can share the largest's memory.
            record = partial(_capture, pool=torch.cuda.graph_pool_handle())
        self._replays = {size: record(forward, self._input[:size]) for size in _BATCH_SIZES[::-1]}
        self._batcher = Batcher(self._run_together, MAX_BATCH, len)

    def __call__(self, images: torch.Tensor | Array) -> dict[str, Array]:
        return self._batcher(torch.as_tensor(images, device=self._input.device))

    def _run_together(self, batches: list[torch.Tensor]) -> list[dict[str, Array]]:
        stops = np.cumsum([len(batch) for batch in batches]).tolist()
        torch.cat(batches, out=self._input[: stops[-1]])
        outputs = self._replays[next(size for size in _BATCH_SIZES if size >= stops[-1])]()
        parts = [np.split(output[: stops[-1]].cpu().numpy(), stops[:-1]) for output in outputs]
        return [dict(zip(self._names, own, strict=True)) for own in zip(*parts, strict=True)]


def _defer(forward: Forward, images: torch.Tensor) -> Callable[[], Sequence[torch.Tensor]]:
    return lambda: forward(images)


def _capture(
    forward: Forward, images: torch.Tensor, pool: Any
) -> Callable[[], Sequence[torch.Tensor]]:
    # Libraries set themselves up in their first calls, which must not be part of the graph.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(2):
            forward(images)
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool):
        outputs = forward(images)

    def replay(weights_in_use: Forward = forward) -> Sequence[torch.Tensor]:
        """A graph holds only the addresses of the weights, so this keeps them alive."""
        graph.replay()
        return outputs

    return replay
