"""Turns errors into answers."""

from collections.abc import Callable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pockmark.errors import Outdated, PhotoError, PockmarkError, UsageError


def explain_errors(app: FastAPI, as_page: Callable[[int, str], Response] | None = None) -> None:
    def explain(request: Request, error: Exception) -> Response:
        status, message = _status_and_message(error)
        if as_page and "text/html" in request.headers.get("accept", ""):
            return as_page(status, message)
        return JSONResponse({"error": message.encode(errors="replace").decode()}, status)

    for kind in (PockmarkError, OSError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, explain)


def _status_and_message(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        if error.status_code == 400:
            return 400, "the request is not JSON that can be read"
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        return 400, f"{'.'.join(map(str, problem['loc'][1:] or ['body']))}: {problem['msg']}"
    if isinstance(error, OSError):
        return 503, f"a file cannot be written: {error.strerror}"
    if isinstance(error, UsageError | PhotoError | ClientDisconnect):
        return 400, str(error)
    return 409 if isinstance(error, Outdated) else 503, str(error)
