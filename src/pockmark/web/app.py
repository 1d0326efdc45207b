"""Puts the pages together."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from pockmark.errors import Outdated, PhotoError, PockmarkError, UsageError
from pockmark.web import bench, flights, labels, photos, pictures, review, trial, uploads
from pockmark.web.access import Guard
from pockmark.web.desk import Desk, page


def make_app(desk: Desk, password: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.desk = desk
    app.middleware("http")(Guard(password))
    for pages in (bench, flights, labels, photos, pictures, review, trial, uploads):
        app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.mount("/leaflet", StaticFiles(directory=_leaflet_folder()))
    for kind in (PockmarkError, OSError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    return app


def _leaflet_folder() -> Path:
    """In django-leaflet, which is not imported."""
    package = find_spec("leaflet")
    assert package
    assert package.origin
    return Path(package.origin).parent / "static" / "leaflet"


def _explain(request: Request, error: Exception) -> Response:
    status, message = 503, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        status, message = 400, f"{problem['loc'][-1]}: {problem['msg']}"
    elif isinstance(error, OSError):
        message = f"the store cannot be written: {error.strerror}"
    elif isinstance(error, UsageError | PhotoError | Outdated):
        status = 409 if isinstance(error, Outdated) else 400
    if "text/html" in request.headers.get("accept", ""):
        return page("message.html", status, title="That did not work", message=message)
    return JSONResponse({"error": message}, status)
