"""`--device cuda`: the pipeline on PyTorch alone."""

import torch

from pockmark.bundle import Bundle
from pockmark.engine import LocalEngine, Observer
from pockmark.errors import ScanError, UsageError
from pockmark.limits import MAX_BATCH
from pockmark.manifest import ROLES
from pockmark.options import Options
from pockmark.pipeline.observe import Networks
from pockmark.result import Result
from pockmark.runtimes.half import to_half
from pockmark.runtimes.torch_network import TorchNetwork
from pockmark.runtimes.torch_pixels import TorchDecoder

_PHOTOS_AT_ONCE = 8
# A photo is held as floats with its reductions and its sampling grids.
_DEVICE_BYTES_PER_HOST_BYTE = 8


class TorchEngine(LocalEngine):
    def __init__(self, bundle: Bundle, device: torch.device, *, half: bool) -> None:
        segmenter, detector = (
            TorchNetwork(
                to_half(bundle.onnx(role)) if half else bundle.onnx(role),
                bundle.spec(role).side_px,
                device,
            )
            for role in ROLES
        )
        on_gpu = device.type == "cuda"
        networks = Networks(segmenter, detector, chunk=MAX_BATCH if on_gpu else 16)
        free_bytes = torch.cuda.mem_get_info(device)[0] if on_gpu else 4e9
        memory_bytes = free_bytes / _DEVICE_BYTES_PER_HOST_BYTE
        observer = Observer(bundle.manifest, TorchDecoder(device), networks, memory_bytes)
        super().__init__(bundle.info, observer, _PHOTOS_AT_ONCE)

    def __call__(self, data: bytes, options: Options) -> Result:
        try:
            return super().__call__(data, options)
        except torch.OutOfMemoryError as error:
            raise ScanError("out of GPU memory") from error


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
