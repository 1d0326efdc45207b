"""Runs networks on the CPU with OpenVINO, one image on each core."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from pockmark.errors import BundleError, PockmarkError
from pockmark.inputs.bundle import Bundle
from pockmark.pipeline.interfaces import Array, Networks
from pockmark.schema.manifest import Role
from pockmark.system.cache import cached
from pockmark.system.cores import usable_cores
from pockmark.version import __version__

# Importing OpenVINO reports to its maker unless this package is missing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

_core = openvino.Core()
_workers = ThreadPoolExecutor(usable_cores(), thread_name_prefix="network")


class OpenVinoNetwork:
    """May be called from many threads at once."""

    def __init__(self, onnx_bytes: bytes) -> None:
        model = _core.read_model(onnx_bytes)
        _, height, width, _ = model.input().partial_shape
        self.side_px = int(width.get_length())
        # One image stays in a core's cache, which a batch does not.
        model.reshape([1, height.get_length(), width.get_length(), 3])
        settings: dict[str, Any] = {
            "NUM_STREAMS": usable_cores(),
            "INFERENCE_NUM_THREADS": usable_cores(),
            "ENABLE_CPU_PINNING": False,
            # The default is bfloat16 on some CPUs, whose counts would differ from the others'.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        self._compiled = _core.compile_model(model, "CPU", settings)
        # By the model's own names, since compiling may swap the last steps and add theirs.
        self._shapes = {
            own.any_name: tuple(port.partial_shape.get_max_shape())[1:]
            for own, port in zip(model.outputs, self._compiled.outputs, strict=True)
        }
        self._own = threading.local()
        # OpenVINO's bindings set themselves up at their first use, and deadlock if two threads
        # make it together.
        self(np.zeros(tuple(self._compiled.input().shape), np.uint8))

    def __call__(self, images: Array | list[Array]) -> dict[str, Array]:
        outputs = {
            name: np.empty((len(images), *shape), np.float32)
            for name, shape in self._shapes.items()
        }

        def run(index: int) -> None:
            if not hasattr(self._own, "request"):
                self._own.request = self._compiled.create_infer_request()
            request = self._own.request
            request.get_input_tensor().data[0] = images[index]
            request.infer(share_outputs=True)
            for name, output in outputs.items():
                output[index] = request.get_tensor(name).data[0]

        list(_workers.map(run, range(len(images))))
        return outputs


def load_network(bundle: Bundle, role: Role, *, reference: bool = False) -> OpenVinoNetwork:
    """At the precision that the bundle chose for a CPU, or as the FP32 reference."""
    spec = bundle.spec(role)

    def quantized() -> bytes:
        from pockmark.runtimes.quantize import FOR_CPU, quantize  # onnx is slow to import

        return quantize(bundle.onnx(role), FOR_CPU)

    try:
        if reference or spec.cpu_precision == "fp32":
            network = OpenVinoNetwork(bundle.onnx(role))
        else:
            network = OpenVinoNetwork(cached(f"cpu/{spec.sha256}-{__version__}.int8", quantized))
    except (PockmarkError, MemoryError):
        raise
    except Exception as error:  # protobuf, onnx and OpenVINO each have their own
        cause = str(error).strip().rpartition("\n")[2][:200]
        raise BundleError(
            f"damaged bundle: the {role} of {bundle.folder} cannot run: {cause}"
        ) from error
    if network.side_px != spec.side_px:
        raise BundleError(
            f"damaged bundle: the {role} of {bundle.folder} takes {network.side_px} px"
        )
    return network


def load_networks(bundle: Bundle, *, reference: bool = False) -> Networks:
    return Networks(
        {role: load_network(bundle, role, reference=reference) for role in bundle.roles}
    )


def run_once(onnx_bytes: bytes, images: Array) -> list[Array]:
    """Any graph, as it is."""
    model = _core.read_model(onnx_bytes)
    model.reshape(list(images.shape))
    return list(
        _core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(images).values()
    )


def cpu_name() -> str:
    return str(_core.get_property("CPU", "FULL_DEVICE_NAME")).strip()
