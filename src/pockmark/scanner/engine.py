"""What turns a photo's bytes into its result: this process, or a server."""

import os
from typing import Protocol

from pockmark.errors import UsageError
from pockmark.inputs.bundle import Bundle, load_bundle
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.local import LocalEngine, Observer, Shot
from pockmark.schema.options import Options
from pockmark.schema.result import ModelInfo, Result
from pockmark.system.access import Credentials
from pockmark.system.cores import usable_cores
from pockmark.system.extras import require


class Engine(Protocol):
    """A fault of the photo is an `error` result. Any other failure raises."""

    info: ModelInfo
    concurrency: int  # how many photos at once keep it busy

    def __call__(self, data: Shot, options: Options) -> Result: ...

    def describe(self) -> ModelInfo:
        """Returns `info` as it is now, since a server's model may be changed."""

    def close(self) -> None: ...


def cpu_engine(bundle: Bundle, *, reference: bool = False) -> LocalEngine:
    """With `reference`, at FP32: what every other precision and device is checked against."""
    from pockmark.runtimes.openvino_runtime import load_networks

    networks = load_networks(bundle, reference=reference)
    # One more photo than cores, so that a core has work while its photo waits for a network.
    return LocalEngine(
        bundle.info, Observer(bundle.manifest, open_photo, networks), usable_cores() + 1
    )


def open_engine(
    model: str | os.PathLike[str],
    server: str | None = None,
    device: str | None = None,
    *,
    timeout_s: float = 300,
    retry_for_s: float = 15,
    credentials: Credentials = Credentials(),  # noqa: B008
) -> Engine:
    """A server's restart fails the requests in flight, so they are retried for a while."""
    if server is not None:
        if device is not None:
            raise UsageError("give a server or a device, not both: a server chooses its own")
        from pockmark.scanner.client import RemoteEngine

        return RemoteEngine(server, model, timeout_s, retry_for_s, credentials)
    bundle = load_bundle(model)
    if device in (None, "cpu"):
        return cpu_engine(bundle)
    if device == "cuda":
        require("cuda", "scanning on a GPU", "torch", "torchvision", "onnx2torch")
        from pockmark.runtimes.torch_runtime import cuda_engine

        return cuda_engine(bundle)
    raise UsageError(f"unknown device {device!r}: choose cpu or cuda")
