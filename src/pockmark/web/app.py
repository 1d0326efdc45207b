"""Puts the pages together."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles

from pockmark.web import bench, flights, labels, photos, pictures, review, trial, uploads
from pockmark.web.access import Guard
from pockmark.web.context import MEGABYTE, AppContext, page
from pockmark.web.error_handlers import explain_errors


def make_app(context: AppContext, password: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None, max_body_size=MEGABYTE)  # routes for files have their own
    app.state.context = context
    app.middleware("http")(Guard(password))
    for pages in (bench, flights, labels, photos, pictures, review, trial, uploads):
        app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.mount("/leaflet", StaticFiles(directory=_leaflet_folder()))
    explain_errors(app, _as_page)
    return app


def _leaflet_folder() -> Path:
    """In django-leaflet, which is not imported."""
    package = find_spec("leaflet")
    assert package
    assert package.origin
    return Path(package.origin).parent / "static" / "leaflet"


def _as_page(status: int, message: str) -> Response:
    return page("message.html", status, title="That did not work", message=message)
