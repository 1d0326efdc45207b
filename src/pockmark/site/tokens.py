"""Clients' tokens. The gateway is given only their hashes, as a map of HAProxy's."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from filelock import FileLock

from pockmark.errors import UsageError
from pockmark.schema.manifest import NAME_PATTERN
from pockmark.site.writing import write_shared

OWN = "site"  # the client that the site's own services are


class Tokens:
    """A line is `HASH role,name,date`, the oldest first."""

    def __init__(self, site: Path) -> None:
        self._file, self._lock = site / "gateway" / "tokens.map", FileLock(site / "tokens.lock")

    def issue(self, name: str, *, web: bool = False) -> str:
        """The client's older tokens stay good, until they are revoked."""
        if not re.fullmatch(NAME_PATTERN, name):
            raise UsageError("a client's name is up to 64 letters, digits and ._-")
        token = f"pm_{secrets.token_urlsafe(32)}"
        digest = hashlib.sha256(token.encode()).hexdigest().upper()
        with self._lock:
            self._save(
                [*self._lines(), f"{digest} {'web' if web else 'rig'},{name},{date.today()}"]
            )
        return token

    def revoke(self, name: str, *, keep_newest: bool = False) -> int:
        with self._lock:
            lines = self._lines()
            if not (own := [line for line in lines if line.split(",")[1] == name]):
                raise UsageError(f"no client is named {name!r}: `pockmark site tokens` lists them")
            if name == OWN and not keep_newest:
                raise UsageError(
                    f"{OWN} is the token of the site's own services: rotate it instead"
                )
            gone = own[:-1] if keep_newest else own
            self._save([line for line in lines if line not in gone])
        return len(gone)

    def listed(self) -> Iterator[list[str]]:
        for role, name, made in (line.split()[1].split(",") for line in self._lines()):
            yield [name, "scan, upload" + ", web" * (role == "web"), made]

    def _lines(self) -> list[str]:
        text = self._file.read_text(errors="replace") if self._file.exists() else ""
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if not all(re.fullmatch(r"[0-9A-F]{64} (rig|web),[^,\s]+,[\d-]+", line) for line in lines):
            raise UsageError(f"{self._file} has a line that is not `HASH role,name,date`")
        return lines

    def _save(self, lines: list[str]) -> None:
        write_shared(self._file, "".join(f"{line}\n" for line in lines))
