"""Finds a `tritonserver`, and what it needs in order to run this environment's Python."""

import os
import sys
import sysconfig
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from pockmark.errors import ServerError
from pockmark.system.access import is_loopback
from pockmark.system.extras import how_to_add

LOOPBACK = "127.0.0.1"

_CONTAINER = Path("/opt/tritonserver")


@dataclass(frozen=True)
class Triton:
    root: Path
    # The wheel's build predates fixes for remote code execution, and has only the Python backend.
    from_wheel: bool

    @property
    def program(self) -> Path:
        return self.root / "bin" / "tritonserver"

    @property
    def stub(self) -> Path:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        return self.root / "python_backend_stubs" / version / "triton_python_backend_stub"

    def backends(self, scratch: Path) -> Path:
        """The wheel keeps its stub apart from its backend, and Triton wants them side by side."""
        if not self.from_wheel:
            return self.root / "backends"
        folder = scratch / "backends" / "python"
        folder.mkdir(parents=True)
        for file in [*(self.root / "backends" / "python").iterdir(), self.stub]:
            (folder / file.name).symlink_to(file)
        return folder.parent

    def environment(self) -> dict[str, str]:
        """The stub finds its Python through PATH, and libpython through the loader."""
        first = {
            "PATH": Path(sys.executable).parent,
            "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
        }
        environment = dict(os.environ)
        for name, folder in first.items():
            environment[name] = os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))
        return environment


def find_triton(*, host: str = LOOPBACK, tensorrt: bool = False) -> Triton:
    """One that can safely do what is asked."""
    if sys.platform != "linux":
        raise ServerError("Triton runs on Linux only: scan in-process, or use a server elsewhere")
    if (_CONTAINER / "bin" / "tritonserver").exists():
        triton = Triton(_CONTAINER, from_wheel=False)
    elif (spec := find_spec("pytriton")) and spec.origin:
        triton = Triton(Path(spec.origin).parent / "tritonserver", from_wheel=True)
        if not triton.stub.exists():
            raise ServerError(f"this Triton has no backend for Python {triton.stub.parent.name}")
    else:
        raise ServerError(f"Triton is not installed: {how_to_add('server')}")
    if int(np.__version__.split(".")[0]) >= 2:
        raise ServerError(
            f"Triton silently zeroes tensors under numpy {np.__version__}: {how_to_add('server')}"
        )
    if tensorrt and not (triton.root / "backends" / "tensorrt").is_dir():
        raise ServerError("this Triton has no TensorRT backend: a GPU server runs in the container")
    if triton.from_wheel and not is_loopback(host):
        raise ServerError("this Triton is safe on loopback only: on a network, use the container")
    return triton
