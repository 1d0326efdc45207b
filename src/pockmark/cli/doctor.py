"""`pockmark doctor`"""

import platform
import shutil
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib.metadata import version

from pockmark.cli import FAILED, OK
from pockmark.errors import PockmarkError, ServerError
from pockmark.system.cores import usable_cores
from pockmark.system.extras import DRONE_MODULES, SERVICE_MODULES, WEB_MODULES, require
from pockmark.version import __version__

_SHARED_MEMORY_MB = 512


def doctor(*, server: str | None = None) -> int:
    """Check what this install can do.

    Args:
        server: Check the server at this address too.
    """
    from pockmark.inputs.bundle import shipped_names

    print(f"pockmark {__version__}, Python {platform.python_version()}, {platform.platform()}")
    needed: dict[str, Callable[[], str]] = {"cpu": _cpu}
    needed |= {name: partial(_bundle, name) for name in shipped_names()}
    if server:
        needed["server"] = partial(_server, server)
    optional = {
        "serve": _serve,
        "train": _train,
        "web": _web,
        "map": _drone,
        "site": _service,
        "scan on a GPU": _cuda,
        "build": _build,
    }
    failed = False
    for name, check in (needed | optional).items():
        try:
            verdict, detail = "ok", check()
        except (PockmarkError, ImportError) as error:
            verdict, detail = "FAILED" if name in needed else "absent", str(error)
            failed |= name in needed
        print(f"{verdict:7}{name:18}{detail}")
    return FAILED if failed else OK


def _cpu() -> str:
    from pockmark.runtimes.openvino_runtime import cpu_name

    return f"{usable_cores()} cores of {cpu_name()}; OpenVINO {version('openvino')}"


def _bundle(name: str) -> str:
    import numpy as np

    from pockmark.inputs.bundle import load_bundle
    from pockmark.runtimes.openvino_runtime import load_network

    bundle = load_bundle(name)
    for role in bundle.roles:
        load_network(bundle, role)(np.zeros((1, *bundle.manifest.input_shape(role)), np.uint8))
    return f"{bundle.digest[:12]}; its networks run. {bundle.info.notice or ''}".strip()


def _server(address: str) -> str:
    from pockmark.scanner.client import Connection

    with closing(Connection(address)) as connection:
        triton = connection.call("get_server_metadata", timeout_s=5)
    return f"Triton {triton.version} answers at {address}"


def _serve() -> str:
    from pockmark.server.install import find_triton

    triton = find_triton()
    free_mb = shutil.disk_usage("/dev/shm").free // 2**20
    if free_mb < _SHARED_MEMORY_MB:
        raise ServerError(f"/dev/shm has {free_mb} MB free, and Triton needs {_SHARED_MEMORY_MB}")
    return f"{triton.program}; numpy {version('numpy')}"


def _train() -> str:
    require("train", "training", "torch", "ultralytics", "onnxslim")
    return f"torch {version('torch')}, ultralytics {version('ultralytics')}"


def _web() -> str:
    require("web", "the web bench", *WEB_MODULES)
    return f"FastAPI {version('fastapi')}, SciPy {version('scipy')}"


def _drone() -> str:
    require("drone", "mapping a flight", *DRONE_MODULES)
    return f"pymavlink {version('pymavlink')}, SciPy {version('scipy')}"


def _service() -> str:
    require("service", "running a site", *SERVICE_MODULES)
    return f"psycopg {version('psycopg')}, cryptography {version('cryptography')}"


def _cuda() -> str:
    require("cuda", "scanning on a GPU", "torch", "torchvision", "onnx2torch")
    import torch

    from pockmark.runtimes.torch_runtime import require_gpu

    return torch.cuda.get_device_name(require_gpu())


def _build() -> str:
    from pockmark.gpu.tensorrt import Gpu

    gpu = Gpu()
    return f"{gpu.name}; TensorRT {gpu.tensorrt_version}"
