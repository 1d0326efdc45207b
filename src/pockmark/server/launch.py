"""Starts `tritonserver`, waits until every model is ready, and leaves nothing behind."""

import contextlib
import ctypes
import os
import secrets
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

from pockmark.errors import ServerError
from pockmark.inputs.bundle import Bundle
from pockmark.scanner.client import CHANNEL
from pockmark.server.install import LOOPBACK, find_triton
from pockmark.server.repository import CPU, Target, write_repository
from pockmark.system.ports import listen

_PATIENCE_S = 300
_STOP_TIMEOUT_S = 10
_ADMINISTRATIVE = "model-repository,shared-memory,trace,logging"
_PR_SET_PDEATHSIG = 1
# Tiles pass between processes through this pool. Its default holds two batches.
_CUDA_POOL_BYTES = 2**30


@dataclass(frozen=True)
class Server:
    address: str
    process: subprocess.Popen[bytes]
    log: Path
    repository: Path
    key: str = field(repr=False)  # opens the administrative calls, and no client is told it

    def administer(self, method: str, *arguments: Any) -> Any:
        headers = {"triton-grpc-protocol-admin": self.key}
        try:
            with InferenceServerClient(self.address, channel_args=CHANNEL) as client:
                call = getattr(client, method)
                return call(*arguments, headers=headers, client_timeout=_PATIENCE_S)
        except InferenceServerException as error:
            raise ServerError(str(error.message()).partition("\n")[0][:400]) from error

    def last_error(self) -> str:
        lines = self.log.read_text(errors="replace").splitlines()
        errors = [line for line in lines if line.startswith(("E", "error"))]
        return (errors or lines or ["it logged nothing"])[0 if errors else -1][:400]


@contextlib.contextmanager
def serving(
    bundles: list[Bundle],
    *,
    target: Target = CPU,
    host: str = LOOPBACK,
    port: int = 8001,
    log: Path | None = None,
) -> Iterator[Server]:
    """Port 0 takes any free port."""
    triton = find_triton(host=host, tensorrt=bool(target.plans))
    with listen(host, port) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="pockmark-") as name:
        scratch, key = Path(name), secrets.token_hex()
        models = write_repository(scratch / "models", bundles, target)
        command = [
            str(triton.program),
            f"--model-repository={scratch / 'models'}",
            f"--backend-directory={triton.backends(scratch)}",
            f"--backend-config=python,shm-region-prefix-name={scratch.name}",
            "--disable-auto-complete-config",
            "--allow-http=false",
            "--allow-metrics=false",
            f"--grpc-address={host}",
            f"--grpc-port={port}",
            "--model-control-mode=explicit",
            "--load-model=*",
            # Or one bundle that was refused would make the whole server "not ready".
            "--strict-readiness=false",
            f"--grpc-restricted-protocol={_ADMINISTRATIVE}:admin={key}",
            f"--exit-timeout-secs={_STOP_TIMEOUT_S // 2}",
        ]
        if target.plans:
            command.append(f"--cuda-memory-pool-byte-size=0:{_CUDA_POOL_BYTES}")
        log = log or scratch / "triton.log"
        address = f"{LOOPBACK if host == '0.0.0.0' else host}:{port}"
        process = _start(command, triton.environment(), log)
        server = Server(address, process, log, scratch / "models", key)
        try:
            _wait_until_ready(server, models)
            yield server
        finally:
            _stop(process)
            for region in Path("/dev/shm").glob(f"{scratch.name}*"):
                region.unlink(missing_ok=True)


def _start(command: list[str], environment: dict[str, str], log: Path) -> subprocess.Popen[bytes]:
    with log.open("wb") as output:
        return subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=_stop_with_parent,
        )


def _stop_with_parent() -> None:
    """Has the kernel stop Triton even when this process is killed outright."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _wait_until_ready(server: Server, models: list[str]) -> None:
    deadline = time.monotonic() + _PATIENCE_S * len(models)
    while server.process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ServerError):
            if all(server.administer("is_model_ready", model) for model in models):
                return
        time.sleep(0.1)
    raise ServerError(f"Triton did not start: {server.last_error()}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_TIMEOUT_S)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # its Python models too
        process.wait()
