"""Takes in the photos, results and metrics that remote rigs send through the gateway."""

import hashlib
import shutil
from collections.abc import Iterator
from typing import Annotated

import prometheus_client as prometheus
from fastapi import FastAPI, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ValidationError

from pockmark.errors import UsageError
from pockmark.schema.limits import MAX_MEGABYTES
from pockmark.schema.manifest import NAME_PATTERN, first_problem
from pockmark.store import upload
from pockmark.store.capture import Capture
from pockmark.store.photos import photo_by_id
from pockmark.store.store import Store
from pockmark.web.access import Guard
from pockmark.web.error_handlers import explain_errors

# The gateway sets it, from the token.
Client = Annotated[str, Header(alias="x-pockmark-client", pattern=NAME_PATTERN)]


def _done(status: int = 204) -> Response:
    return Response(status_code=status, headers={"x-pockmark": "1"})


def make_receiver(store: Store, password: str | None) -> FastAPI:
    app, registry, rigs = FastAPI(openapi_url=None), prometheus.CollectorRegistry(), _Rigs()
    app.middleware("http")(Guard(password))
    explain_errors(app)
    registry.register(rigs)
    for part in ("free", "total"):
        gauge = prometheus.Gauge(f"pockmark_store_{part}_bytes", "Of its disk", registry=registry)
        gauge.set_function(lambda part=part: getattr(shutil.disk_usage(store.folder), part))  # type: ignore[misc]

    @app.get(upload.PATH)
    def admit(client: Client) -> Response:
        return _done()

    @app.put(upload.PATH, max_body_size=(MAX_MEGABYTES + upload.MAX_RESULT_MEGABYTES) * 10**6)
    async def receive(request: Request, client: Client) -> Response:
        body = await request.body()
        return _done(201 if await run_in_threadpool(_commit, store, client, body) else 200)

    @app.put(upload.REPORT_PATH, max_body_size=10**6)
    async def report(request: Request, client: Client) -> Response:
        rigs.hear(client, await request.body())
        return _done()

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(
            prometheus.generate_latest(registry), media_type="text/plain; version=0.0.4"
        )

    return app


def _commit(store: Store, client: str, body: bytes) -> bool:
    line, _, photo = body.partition(b"\n")
    try:
        sent = upload.Upload.model_validate_json(line)
    except ValidationError as error:
        raise UsageError(first_problem(error)) from error
    if sent.views and sent.result:
        views = [_owned_by(client, view) for view in sent.views]
        store.add_scan({photo_by_id(store, v.id).id: v.options for v in views}, sent.result)
        return True
    if sent.capture.sha256 != (hashlib.sha256(photo).hexdigest() if photo else None):
        raise UsageError("the photo does not match its checksum")
    return store.commit(_owned_by(client, sent.capture), sent.name, photo, sent.result)


def _owned_by(client: str, capture: Capture) -> Capture:
    """Rigs choose their names alone, and none may take the place of another's photo or flight."""
    flight = capture.flight and f"{client}/{capture.flight}"
    return capture.model_copy(update={"source": f"{client}/{capture.source}", "flight": flight})


class _Rigs(prometheus.registry.Collector):
    """Each rig's latest report. It stays when the rig falls silent, and its times then age."""

    def __init__(self) -> None:
        self._reports: dict[str, list[prometheus.Metric]] = {}

    def hear(self, client: str, report: bytes) -> None:
        try:
            families = list(text_string_to_metric_families(report.decode()))
        except (ValueError, LookupError) as error:
            raise UsageError("these are not metrics in Prometheus's text format") from error
        self._reports[client] = [own for own in families if own.name.startswith("pockmark_")]

    def collect(self) -> Iterator[prometheus.Metric]:
        merged: dict[str, prometheus.Metric] = {}
        for client, families in list(self._reports.items()):
            for family in families:
                every = merged.setdefault(
                    family.name, prometheus.Metric(family.name, "", family.type)
                )
                for sample in family.samples:
                    every.add_sample(sample.name, sample.labels | {"rig": client}, sample.value)
        return iter(merged.values())
