"""The calls to TensorRT and to CUDA. TensorRT's module is an argument, as two products share it."""

import contextlib
import ctypes
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from pockmark.errors import EngineError, UnsupportedNetwork, UsageError
from pockmark.pipeline.interfaces import Array
from pockmark.schema.limits import MAX_BATCH

_USUAL_BATCH = 32


@cache
def _logger(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given for as long as the process lives."""
    return trt.Logger(trt.Logger.ERROR)


def build_plan(trt: ModuleType, onnx_bytes: bytes) -> bytes:
    """The network is strongly typed, so its precision is exactly what the ONNX says."""
    builder = trt.Builder(_logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, _logger(trt))
    if not parser.parse(onnx_bytes):
        cause = parser.get_error(0).desc().partition("\n")[0]
        raise UnsupportedNetwork(f"TensorRT cannot read it ({cause})")
    images = network.get_input(0)
    profile, config = builder.create_optimization_profile(), builder.create_builder_config()
    shapes = ((size, *tuple(images.shape)[1:]) for size in (1, _USUAL_BATCH, MAX_BATCH))
    profile.set_shape(images.name, *shapes)
    config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise EngineError("TensorRT could not build the engine; its own messages are above")
    return bytes(plan)


def has_driver() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


class Gpu:
    """The first GPU, with the TensorRT that is installed for it."""

    def __init__(self) -> None:
        missing = [] if has_driver() else ["an NVIDIA GPU with a working driver"]
        found = {}
        # NVIDIA's Triton image has TensorRT's libraries, and takes the bindings alone.
        for need, modules in (
            ("TensorRT", ("tensorrt", "tensorrt_bindings")),
            ("pycuda", ("pycuda.driver",)),
        ):
            for module in modules:
                with contextlib.suppress(ImportError):
                    found[need] = import_module(module)
            missing += [need] * (need not in found)
        if missing:
            raise UsageError(f"engines cannot be built here, for lack of: {'; '.join(missing)}")
        self._trt, self._cuda = found["TensorRT"], found["pycuda"]
        self._cuda.init()
        self._device = self._cuda.Device(0)
        capability = "".join(map(str, self._device.compute_capability()))
        self.name = f"{self._device.name()} sm{capability}"
        self.tensorrt_version = str(self._trt.__version__)

    def build(self, onnx_bytes: bytes) -> bytes:
        with self._current():
            return build_plan(self._trt, onnx_bytes)

    def can_load(self, plan: bytes) -> bool:
        with self._current():
            runtime = self._trt.Runtime(_logger(self._trt))
            return runtime.deserialize_cuda_engine(plan) is not None

    def run(self, plan: bytes, images: Array) -> dict[str, Array]:
        with self._current():
            try:
                return self._run(plan, images)
            except self._cuda.Error as error:
                raise EngineError(f"the engine could not run: {error}") from error

    def _run(self, plan: bytes, images: Array) -> dict[str, Array]:
        runtime = self._trt.Runtime(_logger(self._trt))
        engine = runtime.deserialize_cuda_engine(plan)
        context = None if engine is None else engine.create_execution_context()
        if context is None or not context.set_input_shape("images", images.shape):
            raise EngineError(f"the engine does not load for a batch of {len(images)}")
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        outputs = {
            name: np.empty(tuple(context.get_tensor_shape(name)), np.float32)
            for name in names
            if name != "images"
        }
        buffers = {name: self._cuda.mem_alloc(output.nbytes) for name, output in outputs.items()}
        buffers["images"] = self._cuda.to_device(np.ascontiguousarray(images))
        for name, buffer in buffers.items():
            context.set_tensor_address(name, int(buffer))
        stream = self._cuda.Stream()
        if not context.execute_async_v3(stream.handle):
            raise EngineError("the engine could not run; TensorRT's own messages are above")
        stream.synchronize()
        for name, output in outputs.items():
            self._cuda.memcpy_dtoh(output, buffers[name])
        return outputs

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        """TensorRT works in the primary context, so pycuda must too."""
        context = self._device.retain_primary_context()
        context.push()
        try:
            yield
        finally:
            context.pop()
