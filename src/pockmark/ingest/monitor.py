"""What the daemon tells: log events, Prometheus metrics and a line of status for each source."""

import json
import logging
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, get_args

import prometheus_client as prometheus

from pockmark.assays import headline
from pockmark.schema.names import Name
from pockmark.schema.result import Result, Status
from pockmark.store.capture import Capture
from pockmark.system.text import printable

log = logging.getLogger("pockmark.ingest")

_COUNTS = {
    "frames": "Frames decoded",
    "frames_dropped": "Live frames dropped before a trigger saw them, or damaged on the way",
    "photos": "Photos put into the spool",
}


def event(name: str, message: str, level: int = logging.INFO, **fields: Any) -> None:
    log.log(level, message, extra={"event": name, "fields": fields})


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": getattr(record, "event", "log"),
            "message": record.getMessage(),
        }
        return json.dumps(line | getattr(record, "fields", {}))


@dataclass
class SourceStatus:
    state: str = "starting"
    up: bool = True
    last: str = ""
    note: str = ""
    counts: Counter[str] = field(default_factory=Counter)


class Monitor:
    def __init__(self, sources: list[str]) -> None:
        self.registry = prometheus.CollectorRegistry()
        self.sources = {name: SourceStatus() for name in sources}
        self.failed = False
        self.frames: set[str] | None = None  # if asked for, the ids of the drone frames taken
        self._notice: str | None = None
        self._lock = threading.Lock()
        self._troubles: dict[str, str] = {}
        own: dict[str, Any] = {"namespace": "pockmark", "registry": self.registry}
        by_source: dict[str, Any] = own | {"labelnames": ["source"]}
        prometheus.ProcessCollector(registry=self.registry)
        self._counters = {
            n: prometheus.Counter(n, text, **by_source) for n, text in _COUNTS.items()
        }
        self._results = prometheus.Counter(
            "results", "Results committed", ["source", "status"], **own
        )
        self._up = prometheus.Gauge("source_up", "1 while a source can be read", **by_source)
        self._heard = prometheus.Gauge(
            "source_heard_timestamp_seconds", "Its last frame or listing", **by_source
        )
        self.lag = prometheus.Gauge(
            "lag_seconds", "How long the last frame waited for its trigger", **by_source
        )
        self._trouble = prometheus.Gauge("trouble", "1 while a part is failing", ["part"], **own)
        self._latency = prometheus.Histogram(
            "latency_seconds", "From the spool to the store", **own
        )
        self.spooled = prometheus.Gauge("spool_photos", "Photos waiting in the spool", **own)
        self.free = prometheus.Gauge("spool_free_bytes", "Free space on the spool's disk", **own)
        for part in ("disk", "server", "store"):
            self._trouble.labels(part)
        for source in sources:
            for metric in (*self._counters.values(), self._up):
                metric.labels(source)
            for status in get_args(Status):
                self._results.labels(source, status)

    def count(self, source: str, what: str) -> None:
        self._counters[what].labels(source).inc()
        with self._lock:
            self.sources[source].counts[what] += 1

    def heard(self, source: str, state: str) -> None:
        self._heard.labels(source).set(time.time())
        self.state(source, state, up=True)

    def state(self, source: str, state: str, *, up: bool) -> None:
        """Logged only when it changes."""
        if self.sources[source].state != state:
            self.sources[source].state, self.sources[source].up = state, up
            self._up.labels(source).set(up)
            event(
                "source",
                f"{source}: {state}",
                logging.INFO if up else logging.WARNING,
                source=source,
            )

    def trouble(self, part: str, message: str | None) -> None:
        """Logged when it begins, changes and, with None, ends."""
        with self._lock:
            if self._troubles.get(part) == message:
                return
            self._troubles.pop(part, None)
            self._troubles.update({part: message} if message else {})
        self._trouble.labels(part).set(bool(message))
        event(
            part, message or f"the {part} is fine again", logging.ERROR if message else logging.INFO
        )

    def has_trouble(self, *parts: str) -> bool:
        return any(part in self._troubles for part in parts)

    def troubles(self) -> list[str]:
        with self._lock:
            down = [
                f"{name}: {source.state}" for name, source in self.sources.items() if not source.up
            ]
            return [*self._troubles.values(), *down]

    def committed(self, capture: Capture, name: Name, result: Result | None) -> None:
        self._latency.observe((datetime.now(UTC) - capture.received_at).total_seconds())
        if result is None:
            why = f" for {capture.flight}" if capture.flight else ", with no model to scan it"
            self._stored(capture, f"{capture.path} is kept{why}")
            event(
                "frame" if capture.flight else "kept",
                self.sources[capture.source].last,
                source=capture.source,
                path=capture.path,
            )
            return
        status, counts = result.status, result.counts
        self._results.labels(capture.source, status).inc()
        self.failed |= status == "error"
        figures = [f"{count} {kind}" for kind, count in (counts or {}).items()]
        outcome = ", ".join(filter(None, [*figures, headline(result)])) or status
        outcome += f" ({result.error})" if result.error else ""
        self._stored(capture, f"{name}: {outcome}")
        fields = {
            "source": capture.source,
            "path": capture.path,
            "status": status,
            "counts": counts,
        }
        level = logging.INFO if status == "ok" else logging.WARNING
        self._notice = notice = result.model.notice
        event(
            "result",
            f"{capture.path}: {name}: {outcome}",
            level,
            **fields,
            **name.model_dump(),
            notice=notice,
        )

    def _stored(self, capture: Capture, outcome: str) -> None:
        with self._lock:
            source = self.sources.setdefault(capture.source, SourceStatus("no longer configured"))
            source.counts["results"] += 1
            source.last = outcome

    def lines(self) -> list[str]:
        with self._lock:
            width = max(map(len, self.sources))
            lines = [
                f"{name:{width}}  {source.state}  {source.counts['photos']} taken, "
                f"{source.counts['results']} stored"
                + (f", {n} frames dropped" if (n := source.counts["frames_dropped"]) else "")
                + "".join(f"  | {text}" for text in (source.last, source.note) if text)
                for name, source in self.sources.items()
            ]
            return [
                printable(line) for line in (*lines, self._notice, *self._troubles.values()) if line
            ]
