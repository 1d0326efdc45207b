"""The central store as a remote rig reaches it: through the gateway, with a token."""

import contextlib
import ssl
import threading
from collections import deque
from typing import Self

import prometheus_client as prometheus
import urllib3

from pockmark.errors import AccessError, PhotoRefused, PockmarkError, StoreAway, StoreError
from pockmark.recording import Examined
from pockmark.schema.limits import MAX_VIEWS
from pockmark.schema.names import Name, name_key
from pockmark.schema.result import Result
from pockmark.store.capture import Capture
from pockmark.store.upload import PATH, REPORT_PATH, Upload
from pockmark.system.access import Credentials, certificate_refused, token_refused

REPORT_EVERY_S = 15


class Uplink:
    """A `RemoteStore`. Sending a capture again changes nothing, so a lost answer costs a retry."""

    def __init__(self, address: str, credentials: Credentials) -> None:
        credentials.headers()
        self._address, self._credentials, self._is_admitted = address, credentials, False
        self._views, self._noting = deque[Examined](maxlen=MAX_VIEWS), threading.Lock()
        timeout = urllib3.Timeout(connect=10, read=120)
        self._pool = urllib3.PoolManager(
            maxsize=16, ssl_context=credentials.trusted(), retries=False, timeout=timeout
        )

    def commit(self, capture: Capture, name: Name, photo: bytes, result: Result | None) -> bool:
        # A refusal of a large body may break the connection before it can be read.
        if not self._is_admitted:
            self._send("GET", PATH, b"")
        line = Upload(capture=capture, name=name, result=result).line()
        return self._send("PUT", PATH, line + photo) == 201

    def commit_together(self, views: list[Capture], result: Result) -> None:
        self._send(
            "PUT", PATH, Upload(capture=views[0], name=Name(), result=result, views=views).line()
        )

    def views_with(self, view: Examined) -> list[Examined]:
        """Only the last few are remembered, since a plot's views are taken one after another."""
        if not (view.name.sample and view.name.section):
            return []
        with self._noting:
            self._views.append(view)
            own = [other for other in self._views if _plot_of(other) == _plot_of(view)]
        return list({other.name.section: other for other in own}.values())

    def keep_reporting(self, registry: prometheus.CollectorRegistry, stop: threading.Event) -> None:
        """The site cannot reach a rig behind a router, so the rig sends its metrics."""
        while True:
            with contextlib.suppress(PockmarkError):
                self._send("PUT", REPORT_PATH, prometheus.generate_latest(registry))
            if stop.wait(REPORT_EVERY_S):
                return

    def _send(self, method: str, path: str, body: bytes) -> int:
        headers = self._credentials.headers() | {"x-pockmark": "1"}
        try:
            reply = self._pool.request(method, self._address + path, body=body, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            self._is_admitted = False
            if error.args and isinstance(error.args[0], ssl.SSLCertVerificationError):
                raise certificate_refused(self._address) from error
            raise StoreAway(f"no gateway answers at {self._address}") from error
        self._is_admitted = reply.status < 300
        if reply.status == 401:
            raise token_refused(self._address)
        if not self._is_admitted:
            cause = f"the gateway at {self._address} says {reply.status}"
            # A 400 without a reason is the gateway's own, as for a request that was cut off.
            is_final = reply.status == 413
            with contextlib.suppress(ValueError, LookupError, TypeError):
                cause += f": {reply.json()['error']}"
                is_final |= reply.status == 400
            if is_final and body:
                raise PhotoRefused(cause)
            raise AccessError(cause) if reply.status == 403 else StoreError(cause)
        # Only the store itself may release a photo from the spool.
        if "x-pockmark" not in reply.headers:
            raise StoreError(f"what answers at {self._address} is no pockmark gateway")
        return reply.status

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.clear()


def _plot_of(view: Examined) -> tuple[str | None, ...]:
    return view.name.trial, view.name.replication, name_key(view.name.sample or "")
