"""Who may ask. On loopback, no other site's page; elsewhere, nobody without the password."""

import base64
import binascii
import secrets
import time
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from pockmark.errors import UsageError
from pockmark.system.access import is_loopback, secret

MIN_PASSWORD_LENGTH = 8
MAX_WRONG_PASSWORDS = 10  # a minute, from one address

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' "
    "'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def password_for(host: str) -> str | None:
    password = secret("POCKMARK_PASSWORD")
    if (password or not is_loopback(host)) and len(password or "") < MIN_PASSWORD_LENGTH:
        raise UsageError(
            f"serving at {host} needs a password of {MIN_PASSWORD_LENGTH} characters or more, "
            "in the environment variable POCKMARK_PASSWORD"
        )
    return password


class Guard:
    def __init__(self, password: str | None) -> None:
        self._password = password
        self._minute, self._wrong = 0, dict[str, int]()

    async def __call__(
        self, request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._refusal(request) or await answer(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-cache")
        return response

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "")
        # Another site can make its own name point here, and its pages then count as ours.
        if self._password is None and not is_loopback(_host_name(host)):
            return PlainTextResponse("This bench answers only as localhost.", 403)
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        is_foreign |= "origin" in headers and headers["origin"].partition("://")[2] != host
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        # No other site's page can add a header, and old browsers say nothing else of themselves.
        is_unmarked = request.method not in ("GET", "HEAD") and "x-pockmark" not in headers
        if (is_foreign and not is_link) or is_unmarked:
            return PlainTextResponse("Other sites' pages may not use this bench.", 403)
        return None if self._password is None else self._ask_password(request, self._password)

    def _ask_password(self, request: Request, password: str) -> Response | None:
        if self._minute != (minute := int(time.monotonic() // 60)):
            self._minute, self._wrong = minute, {}
        client = request.client.host if request.client else ""
        if self._wrong.get(client, 0) >= MAX_WRONG_PASSWORDS:
            return PlainTextResponse("Too many wrong passwords: wait a minute.", 429)
        if given := request.headers.get("authorization"):
            if secrets.compare_digest(_password_in(given), password.encode()):
                return None
            self._wrong[client] = self._wrong.get(client, 0) + 1
        challenge = {"WWW-Authenticate": 'Basic realm="pockmark", charset="UTF-8"'}
        return PlainTextResponse("This bench needs its password, with any name.", 401, challenge)


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _password_in(authorization: str) -> bytes:
    try:
        return base64.b64decode(authorization.partition(" ")[2]).partition(b":")[2]
    except (binascii.Error, ValueError):
        return b""
