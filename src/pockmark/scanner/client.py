"""Sends photos to a bundle's ensemble in Triton, directly or through a gateway."""

import json
import os
import random
import re
import ssl
import time
from collections.abc import Sequence
from typing import Any

os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # or it logs each handshake that fails

import grpc
import numpy as np
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

from pockmark.errors import AccessError, BundleError, ScanError, ServerError, UsageError
from pockmark.inputs.bundle import load_bundle, names_a_folder
from pockmark.schema.limits import MAX_MESSAGE_BYTES, check_file_size
from pockmark.schema.manifest import NAME_PATTERN
from pockmark.schema.options import Options
from pockmark.schema.result import ModelInfo, Result
from pockmark.system.access import HOST, Credentials, certificate_refused, gateway_in, token_refused
from pockmark.system.cores import usable_cores

_CONNECT_TIMEOUT_S = 5
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 4.0
CHANNEL = [
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),  # or a new client inherits an old one's back-off
    ("grpc.enable_http_proxy", 0),  # photos go to the address given, and to no proxy
]
_BUSY = re.compile("busy|Exceeds maximum queue size")
_UNTRUSTED = re.compile("CERTIFICATE_VERIFY_FAILED|Hostname Verification|not in peer cert", re.I)


class Away(ServerError):
    """The server is stopping, starting or gone."""


class NotServed(Away):
    """It has no model of that name, or not yet."""


class Connection:
    """A token goes only over TLS."""

    def __init__(self, address: str, credentials: Credentials = Credentials()) -> None:  # noqa: B008
        self.address, self._credentials = address, None
        if gateway := gateway_in(address):
            credentials.headers()
            roots = map(ssl.DER_cert_to_PEM_cert, credentials.trusted().get_ca_certs(True))
            tls = grpc.ssl_channel_credentials("".join(roots).encode() or None)
            self._client = triton.InferenceServerClient(gateway, creds=tls, channel_args=CHANNEL)
            self._credentials = credentials
        elif re.fullmatch(rf"{HOST}:\d{{1,5}}", address):
            self._client = triton.InferenceServerClient(address, channel_args=CHANNEL)
        else:
            raise UsageError(
                "a server's address is HOST:PORT, such as 127.0.0.1:8001, "
                "or a gateway's https://HOST:PORT"
            )

    def call(self, method: str, *arguments: Any, timeout_s: float, retry_for_s: float = 0) -> Any:
        """A busy server is waited for up to the timeout, and one that is away for `retry_for_s`."""
        began, away_since, pause_s = time.monotonic(), None, _FIRST_PAUSE_S
        while True:
            headers = self._credentials and self._credentials.headers()
            try:
                return getattr(self._client, method)(
                    *arguments, headers=headers, client_timeout=timeout_s
                )
            except InferenceServerException as error:
                now = time.monotonic()
                if _is_busy(error):
                    away_since, is_over = None, now - began > timeout_s
                    failure: Exception = ServerError(f"the server at {self.address} stays busy")
                else:
                    away_since, failure = away_since or now, self._explain(error, timeout_s)
                    is_over = not isinstance(failure, Away) or now - away_since >= retry_for_s
                if is_over:
                    raise failure from error
            # At random, so that clients that were refused together do not come back together.
            time.sleep(pause_s * random.uniform(0.5, 1))
            pause_s = min(2 * pause_s, 0.5 if away_since else _LONGEST_PAUSE_S)

    def _explain(self, error: InferenceServerException, timeout_s: float) -> Exception:
        status, message = str(error.status()).removeprefix("StatusCode."), str(error.message())
        if status == "UNAUTHENTICATED":
            return token_refused(self.address)
        if status == "PERMISSION_DENIED":
            return AccessError(f"the gateway at {self.address} refused the call: {message}")
        if _UNTRUSTED.search(message):
            return certificate_refused(self.address)
        if status == "DEADLINE_EXCEEDED":
            return ServerError(f"the server at {self.address} gave no result in {timeout_s:g} s")
        if status == "NOT_FOUND":
            return NotServed(f"the server at {self.address} no longer serves the model")
        if status in ("UNAVAILABLE", "CANCELLED") or "RST_STREAM" in message:
            how = "" if self._credentials else ": start one with `pockmark serve`, or use https://"
            return Away(f"no Triton server answers at {self.address}{how}")
        return ScanError(f"the server failed: {message}")

    def close(self) -> None:
        self._client.close()


def _is_busy(error: InferenceServerException) -> bool:
    statuses = ("StatusCode.RESOURCE_EXHAUSTED", "StatusCode.UNAVAILABLE")
    return error.status() in statuses and bool(_BUSY.search(str(error.message())))


def request_inputs(views: Sequence[bytes], options: Options) -> list[triton.InferInput]:
    values = {"PHOTO": views, "OPTIONS": [options.model_dump_json(exclude_none=True).encode()]}
    return [
        triton.InferInput(name, [len(of)], "BYTES").set_data_from_numpy(np.array(of, object))
        for name, of in values.items()
    ]


class RemoteEngine:
    """`info` is of the model that answered last, since a server's may be changed."""

    def __init__(
        self,
        address: str,
        model: str | os.PathLike[str],
        timeout_s: float,
        retry_for_s: float = 0,
        credentials: Credentials = Credentials(),  # noqa: B008
    ) -> None:
        self._patience = {"timeout_s": timeout_s, "retry_for_s": retry_for_s}
        # The server may hold bundles that this machine has only the name of.
        by_name = not names_a_folder(model) and re.fullmatch(NAME_PATTERN, str(model))
        local = None if by_name else load_bundle(model)
        self._name = local.manifest.name if local else str(model)
        self._connection = Connection(address, credentials)
        self.concurrency = max(8, 2 * usable_cores())
        try:
            self._greet()
            if local and local.digest != self.info.digest:
                raise BundleError(f"the server at {address} has another version of {self._name!r}")
        except Exception:
            self.close()
            raise

    def _greet(self) -> None:
        # One of the servers behind a gateway may have only just failed.
        retry_for_s = min(3, self._patience["retry_for_s"]) * bool(
            gateway_in(self._connection.address)
        )
        try:
            is_served = self._connection.call(
                "is_model_ready", self._name, timeout_s=_CONNECT_TIMEOUT_S, retry_for_s=retry_for_s
            )
        except NotServed:
            is_served = False
        if not is_served:
            address = self._connection.address
            raise BundleError(
                f"the server at {address} does not serve a model named {self._name!r}"
            )
        self.describe()

    def describe(self) -> ModelInfo:
        try:
            self.info = ModelInfo.model_validate(json.loads(self._ask([], Options()))["model"])
        except ScanError as error:
            hint = "if its release is older than this one, upgrade it"
            raise ServerError(f"{error}; {hint}") from error
        return self.info

    def __call__(self, data: bytes | Sequence[bytes], options: Options) -> Result:
        views = [data] if isinstance(data, bytes) else list(data)
        if size_bytes := sum(map(len, views)):
            check_file_size(size_bytes)
        result = Result.model_validate_json(self._ask(views, options))
        self.info = result.model
        return result

    def _ask(self, views: Sequence[bytes], options: Options) -> bytes:
        inputs = request_inputs(views, options)
        reply = self._connection.call("infer", self._name, inputs, **self._patience)
        return reply.as_numpy("RESULT")[0]

    def close(self) -> None:
        self._connection.close()
