"""`--device cuda`: the pipeline on PyTorch alone."""

import torch

from pockmark.errors import ScanError, UsageError
from pockmark.inputs.bundle import Bundle
from pockmark.pipeline.interfaces import Networks
from pockmark.runtimes.half import to_half
from pockmark.runtimes.local import LocalEngine, Observer, Shot
from pockmark.runtimes.torch_network import TorchNetwork
from pockmark.runtimes.torch_pixels import TorchDecoder
from pockmark.schema.limits import MAX_BATCH
from pockmark.schema.manifest import Role
from pockmark.schema.options import Options
from pockmark.schema.result import Result

_PHOTOS_AT_ONCE = 8
# A photo is held as floats with its reductions and its sampling grids.
_DEVICE_BYTES_PER_HOST_BYTE = 8


class TorchEngine(LocalEngine):
    def __init__(self, bundle: Bundle, device: torch.device, *, half: bool) -> None:
        loaded = {role: _load(bundle, role, device, half=half) for role in bundle.roles}
        on_gpu = device.type == "cuda"
        networks = Networks(loaded, chunk=MAX_BATCH if on_gpu else 16)
        free_bytes = torch.cuda.mem_get_info(device)[0] if on_gpu else 4e9
        memory_bytes = free_bytes / _DEVICE_BYTES_PER_HOST_BYTE
        observer = Observer(bundle.manifest, TorchDecoder(device), networks, memory_bytes)
        super().__init__(bundle.info, observer, _PHOTOS_AT_ONCE)

    def __call__(self, data: Shot, options: Options) -> Result:
        try:
            return super().__call__(data, options)
        except torch.OutOfMemoryError as error:
            raise ScanError("out of GPU memory") from error


def _load(bundle: Bundle, role: Role, device: torch.device, *, half: bool) -> TorchNetwork:
    spec, network = bundle.spec(role), bundle.onnx(role)
    try:
        if not spec.batched:
            raise NotImplementedError("it takes one image a call")
        shape = bundle.manifest.input_shape(role)
        return TorchNetwork(to_half(network) if half else network, shape, device)
    except NotImplementedError as error:
        raise UsageError(
            f"--device cuda cannot run the {spec.architecture} {role} ({error}): "
            "scan on the CPU, or through `pockmark serve --device cuda`"
        ) from error


def require_gpu() -> torch.device:
    if not torch.backends.cuda.is_built():
        raise UsageError("a GPU was asked for, and this PyTorch was built without CUDA")
    if not torch.cuda.is_available():
        raise UsageError(
            "a GPU was asked for, and PyTorch finds no NVIDIA GPU with a working driver"
        )
    return torch.device("cuda", torch.cuda.current_device())


def cuda_engine(bundle: Bundle) -> TorchEngine:
    try:
        return TorchEngine(bundle, require_gpu(), half=True)
    except torch.OutOfMemoryError as error:
        raise ScanError("out of GPU memory while loading the networks") from error
