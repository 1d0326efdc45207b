"""What every page works with: the store, its setup, and the model if there is one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import jinja2
from fastapi import Cookie, Depends, Request
from fastapi.responses import HTMLResponse

from pockmark.assays import assay_named, headline
from pockmark.ingest.monitor import Monitor
from pockmark.report.picture import CLASS_COLOURS
from pockmark.scanner.engine import Engine
from pockmark.schema.result import ModelInfo
from pockmark.store.records import Photo
from pockmark.store.results import Current, current
from pockmark.store.scans import version_key
from pockmark.store.store import Store
from pockmark.store.versions import Version
from pockmark.trial.results import TrialResults
from pockmark.trial.setup import Setup

MEGABYTE = 10**6
# The version that was chosen on the Trial page. The other pages then show its marks too.
VERSION_COOKIE = "pockmark_version"

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


def colours_of(classes: Sequence[str]) -> dict[str, str]:
    rgb = (CLASS_COLOURS[index % len(CLASS_COLOURS)] for index in range(len(classes)))
    return {
        name: "#{:02x}{:02x}{:02x}".format(*own) for name, own in zip(classes, rgb, strict=True)
    }


_TEMPLATES.globals.update(assay_named=assay_named, colours_of=colours_of, headline=headline)


def page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    text = _TEMPLATES.get_template(template).render(**values)
    return HTMLResponse(text.encode(errors="replace"), status)


@dataclass
class AppContext:
    store: Store
    setup: Setup
    engine: Engine | None
    monitor: Monitor | None = None  # of a watched folder

    @property
    def model(self) -> ModelInfo:
        return self.engine.info if self.engine else self.setup.no_model(self.store)

    def results(self, model: str | None = None) -> TrialResults:
        return self.setup.results(self.store, model)

    def own_results(self) -> tuple[TrialResults, Version | None]:
        """Returns the results of the bench's model, or else of the newest, and that model."""
        results = self.results()
        if self.engine is None:
            return results, next(reversed(results.versions), None)
        own = Version(version_key(self.engine.info), self.engine.info)
        return replace(results, assay=assay_named(own.info.assay)), own

    def versions(self, chosen: str = "") -> list[str]:
        """Lists the versions whose scans a page shows, if a photo has them: the first wins."""
        own = [version_key(self.engine.info)] if self.engine else []
        return [chosen, *own]

    def current(self, photo: Photo, chosen: str = "") -> Current:
        return current(self.store, photo.preferring(*self.versions(chosen)))


def _context(request: Request) -> AppContext:
    return request.app.state.context


Context = Annotated[AppContext, Depends(_context)]
Chosen = Annotated[str, Cookie(alias=VERSION_COOKIE)]
