"""Secrets from the environment, and what a client shows a gateway."""

import ipaddress
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from pockmark.errors import AccessError, UsageError

HOST = r"(?:\[[0-9a-fA-F:]+\]|[A-Za-z0-9_.-]+)"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def gateway_in(address: str) -> str | None:
    """The HOST:PORT of an `https://` address."""
    found = re.fullmatch(rf"https://({HOST})(:\d{{1,5}})?/?", address.strip(), re.IGNORECASE)
    return found and found[1] + (found[2] or ":443")


def secret(variable: str) -> str | None:
    """From the variable, or from the file that the same with `_FILE` names."""
    if file := os.environ.get(f"{variable}_FILE"):
        return _read_secret(Path(file), f"{variable}_FILE")
    return os.environ.get(variable) or None


def _read_secret(file: Path, name: str) -> str:
    try:
        text = file.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        # Not the path, in case the secret itself was given in its place.
        raise UsageError(f"the file that {name} names cannot be read: {error.strerror}") from None
    if not text:
        raise UsageError(f"the secret {file}, which {name} names, is empty")
    return text


@dataclass(frozen=True)
class Credentials:
    """What is not given comes from the environment."""

    token: str | None = field(default=None, repr=False)
    token_file: Path | None = None
    ca: Path | None = None

    def headers(self) -> dict[str, str]:
        """A file is read each time, so that a token can be rotated under a running daemon."""
        in_file = self.token_file and _read_secret(self.token_file, "token_file")
        token = (self.token or in_file or secret("POCKMARK_TOKEN") or "").strip()
        if not token:
            raise UsageError("a gateway needs a token: set POCKMARK_TOKEN or POCKMARK_TOKEN_FILE")
        if not re.fullmatch(r"[!-~]{1,200}", token):
            raise UsageError("the token has signs that no token has: copy it again, and it alone")
        return {"authorization": f"Bearer {token}"}

    def trusted(self) -> ssl.SSLContext:
        """The site's own authority, or else those that the system trusts."""
        ca = self.ca or os.environ.get("POCKMARK_CA") or None
        try:
            return ssl.create_default_context(cafile=ca)
        except OSError as error:
            cause = (
                "it is no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            )
            raise UsageError(f"the certificate authority {ca} cannot be used: {cause}") from error


def token_refused(address: str) -> AccessError:
    return AccessError(f"the gateway at {address} refused the token: it is wrong, or was revoked")


def certificate_refused(address: str) -> AccessError:
    return AccessError(
        f"the certificate of {address} is not trusted: it is for another name, has expired, or is "
        "not from the authority in POCKMARK_CA, which should be the site's ca.pem"
    )
