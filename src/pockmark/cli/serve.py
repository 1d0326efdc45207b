"""`pockmark serve` and `build`"""

import signal
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from pockmark.cli import FAILED, OK, say
from pockmark.cli.options import Models, Port
from pockmark.errors import UsageError

Precision = Annotated[Literal["fp16", "int8"], Parameter(help="On a GPU.")]


def serve(
    *,
    model: Models = (),
    precision: Precision = "fp16",
    watch: Path | None = None,
    device: Literal["cpu", "cuda"] = "cpu",
    host: str = "127.0.0.1",
    port: Port = 8001,
    log: Path | None = None,
) -> int:
    """Serve bundles through Triton.

    Args:
        watch: Serve the bundles in this folder, and follow their changes.
        device: cuda needs the container.
        host: Another address needs the container.
        port: For gRPC.
        log: Keep Triton's own log in this file.
    """
    from pockmark.gpu.tensorrt import Gpu
    from pockmark.inputs.bundle import load_bundle
    from pockmark.server.install import find_triton
    from pockmark.server.launch import serving
    from pockmark.server.repository import cpu_target, gpu_target
    from pockmark.server.swapping import BundleWatcher

    bundles = [load_bundle(name) for name in model]
    target_for: Any = cpu_target
    if device == "cuda":
        target_for = partial(gpu_target, precision=precision, gpu=Gpu())
    find_triton(host=host, tensorrt=device == "cuda")  # before minutes of building
    watcher = BundleWatcher(watch, bundles, target_for) if watch else None
    if not (bundles := bundles + (watcher.at_start() if watcher else [])):
        raise UsageError("there is nothing to serve: give --model, or --watch a folder of bundles")
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, signal.default_int_handler)
    try:
        with serving(bundles, target=target_for(bundles), host=host, port=port, log=log) as server:
            names = ", ".join(bundle.manifest.name for bundle in bundles)
            say(f"Ready: serving {names} at {server.address}. Ctrl-C stops it.")
            if watcher:
                watcher.keep_following(server)
            status = server.process.wait()
            say(f"pockmark: Triton stopped with status {status}: {server.last_error()}")
            return FAILED
    except KeyboardInterrupt:
        return OK


def build(*, model: Models, precision: Precision = "fp16", out: Path | None = None) -> None:
    """Compile TensorRT engines and the GPU model repository.

    Args:
        out: A new folder. The default is in the cache.
    """
    from pockmark.inputs.bundle import load_bundle
    from pockmark.server.repository import build_for_gpu

    folder = build_for_gpu([load_bundle(name) for name in model], precision, out)
    say("The engines agree with the reference. The GPU model repository is:")
    print(folder)
