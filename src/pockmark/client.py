"""Sends photos to a bundle's ensemble in Triton."""

import json
import os
import re
import time
from collections.abc import Sequence

import numpy as np
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

from pockmark.bundle import load_bundle, names_a_folder
from pockmark.cores import usable_cores
from pockmark.errors import BundleError, ScanError, ServerError, UsageError
from pockmark.limits import MAX_MESSAGE_BYTES, check_file_size
from pockmark.manifest import NAME_PATTERN
from pockmark.options import Options
from pockmark.result import Result

_CONNECT_TIMEOUT_S = 5
_CHANNEL = [
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),  # or a new client inherits an old one's back-off
    ("grpc.enable_http_proxy", 0),  # photos go to the address given, and to no proxy
]


def check_address(address: str) -> None:
    if not re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}", address):
        raise UsageError("a server's address is HOST:PORT, such as 127.0.0.1:8001")


def connect(address: str) -> triton.InferenceServerClient:
    check_address(address)
    return triton.InferenceServerClient(address, channel_args=_CHANNEL)


class RemoteEngine:
    def __init__(
        self, address: str, model: str | os.PathLike[str], timeout_s: float, retry_for_s: float = 0
    ) -> None:
        self._retry_for_s = retry_for_s
        self._address, self._timeout_s = address, timeout_s
        # The server may hold bundles that this machine has only the name of.
        by_name = not names_a_folder(model) and re.fullmatch(NAME_PATTERN, str(model))
        local = None if by_name else load_bundle(model)
        self._name = local.manifest.name if local else str(model)
        self._client = connect(address)
        self.concurrency = max(8, 2 * usable_cores())
        try:
            served = self._client.is_model_ready(self._name, client_timeout=_CONNECT_TIMEOUT_S)
        except InferenceServerException as error:
            if error.status() != "StatusCode.NOT_FOUND":
                raise ServerError(
                    f"no Triton server answers at {address}: start one with `pockmark serve`"
                ) from error
            served = False
        if not served:
            raise BundleError(
                f"the server at {address} does not serve a model named {self._name!r}"
            )
        # Even an empty photo's result names the model.
        self.info = self(b"", Options())["model"]
        if local and local.digest != self.info["digest"]:
            raise BundleError(f"the server at {address} has another version of {self._name!r}")

    def __call__(self, data: bytes | Sequence[bytes], options: Options) -> Result:
        views = [data] if isinstance(data, bytes) else list(data)
        if size_bytes := sum(map(len, views)):
            check_file_size(size_bytes)
        values = {"PHOTO": views, "OPTIONS": [options.model_dump_json(exclude_none=True).encode()]}
        inputs = [
            triton.InferInput(name, [len(of)], "BYTES").set_data_from_numpy(np.array(of, object))
            for name, of in values.items()
        ]
        give_up_at = None
        while True:
            try:
                reply = self._client.infer(self._name, inputs, client_timeout=self._timeout_s)
                result: Result = json.loads(reply.as_numpy("RESULT")[0])
                return result
            except InferenceServerException as error:
                if error.status() == "StatusCode.DEADLINE_EXCEEDED":
                    raise ServerError(
                        f"the server at {self._address} gave no result in {self._timeout_s:g} s"
                    ) from error
                if not _is_passing(error):
                    raise ScanError(f"the server failed: {error.message()}") from error
                give_up_at = give_up_at or time.monotonic() + self._retry_for_s
                if time.monotonic() >= give_up_at:
                    raise ServerError(f"lost the server at {self._address}") from error
                time.sleep(0.25)

    def close(self) -> None:
        self._client.close()


def _is_passing(error: InferenceServerException) -> bool:
    """Whether the server is stopping, away or starting."""
    return error.status() in (
        "StatusCode.UNAVAILABLE",
        "StatusCode.CANCELLED",
        "StatusCode.NOT_FOUND",
    )
