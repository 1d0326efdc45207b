"""What every page works with: the store, its setup, and the model if there is one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import jinja2
from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from pockmark.assays.conclude import conclude
from pockmark.errors import PhotoError
from pockmark.ingest.monitor import Monitor
from pockmark.pipeline.observe import Refusal
from pockmark.pipeline.qr import read_qr_codes
from pockmark.report.picture import CLASS_COLOURS
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.local import Shot
from pockmark.runtimes.video_views import still_of
from pockmark.scanner.engine import Engine
from pockmark.schema import result as typed
from pockmark.schema.options import Options
from pockmark.store.store import Store, version_key
from pockmark.store.stored_result import ModelInfo, headline, plain
from pockmark.trial.results import TrialResults
from pockmark.trial.setup import Setup
from pockmark.trial.versions import Version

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


def page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    text = _TEMPLATES.get_template(template).render(
        colours_of=colours_of, headline=headline, **values
    )
    return HTMLResponse(text.encode(errors="replace"), status)


class NoModel:
    """An engine for a lab that has none yet. It checks each photo and reads its label."""

    concurrency = 2

    def __init__(self, info: ModelInfo) -> None:
        self.info = typed.ModelInfo(**info)

    def __call__(self, data: Shot, options: Options) -> typed.Result:
        try:
            pixels = open_photo(still_of(data if isinstance(data, bytes) else data[0]), 1000)
            seen = Refusal("no_organ", None, pixels.size_wh, read_qr_codes(pixels))
        except PhotoError as error:
            seen = Refusal("error", str(error))
        return conclude(seen, self.info)

    def close(self) -> None:
        """It holds nothing."""


@dataclass
class AppContext:
    store: Store
    setup: Setup
    engine: Engine
    monitor: Monitor | None = None  # of a watched folder

    @property
    def model(self) -> ModelInfo:
        return plain(self.engine.info)

    def ledger(self, model: str | None = None) -> TrialResults:
        return self.setup.ledger(self.store, model)

    def own_ledger(self) -> TrialResults:
        """With the bench's model alone, or else the newest."""
        ledger, info = self.ledger(), self.model
        if not info["digest"]:
            return replace(ledger, versions=ledger.versions[-1:])
        own = Version(version_key(info["digest"], info["confidence"]), info)
        return replace(ledger, versions=[own], assay=info["assay"])


def _context(request: Request) -> AppContext:
    return request.app.state.context


Context = Annotated[AppContext, Depends(_context)]
