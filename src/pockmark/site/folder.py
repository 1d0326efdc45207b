"""Makes a site's folder, and those of its further hosts."""

import base64
import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path

from pockmark.errors import UsageError
from pockmark.inputs.bundle import Bundle
from pockmark.site.certificates import Authority
from pockmark.site.tokens import OWN, Tokens
from pockmark.site.writing import make_site_folder, write_shared

PORT = 8443

_AUTHORITY = "authority.pem"  # with its key, which no container is given
_HOST = r"[A-Za-z0-9]([A-Za-z0-9.-]{0,251}[A-Za-z0-9])?"
# The name in every further host's certificate, so that its address is free to change.
_WORKER = "worker.pockmark.internal"
# Calls that a server holds at once. Beyond them, clients are told that it is busy.
_SLOTS_A_CPU, _SLOTS_A_GPU = 16, 48
_TO_A_WORKER = (
    "ssl alpn h2 check-alpn h2 crt /site/client.pem "
    f"verify required ca-file /site/ca.pem verifyhost {_WORKER}"
)


def create(site: Path, hosts: Sequence[str], gpus: int, bundles: Sequence[Bundle]) -> str:
    """Returns the first token for the web pages."""
    _check_hosts(hosts)
    if (site / _AUTHORITY).exists():
        raise UsageError(f"{site} is set up already, and its secrets are never overwritten")
    authority, password = Authority.new(), secrets.token_urlsafe(32)
    make_site_folder(site, "gateway", "secrets", "models", "incoming")
    _write_host(site, authority, gpus, bundles)
    write_shared(site / "ca.pem", authority.public_pem)
    write_shared(site / "secrets" / "database_password", secrets.token_urlsafe(32))
    write_shared(site / "secrets" / "web_password", password)
    as_basic = base64.b64encode(f"gateway:{password}".encode()).decode()
    write_shared(site / "gateway" / "keys.map", f"web {as_basic}\n")
    write_shared(site / "gateway" / "tokens.map", "")
    write_shared(site / "secrets" / "site_token", Tokens(site).issue(OWN))
    _issue_gateway(site, authority, hosts)
    write_shared(site / "ingest.yaml", _INGEST.format(bundles[0].manifest.name))
    _write_settings(site, gpus, POCKMARK_MODEL=bundles[0].manifest.name)
    write_shared(site / _AUTHORITY, authority.private_pem)
    (site / _AUTHORITY).chmod(0o600)
    return Tokens(site).issue("admin", web=True)


def check(site: Path) -> None:
    if not (site / _AUTHORITY).is_file():
        raise UsageError(f"{site} is not a site: make one with `pockmark site init`")


def renew(site: Path, hosts: Sequence[str]) -> None:
    _check_hosts(hosts)
    _issue_gateway(site, _authority(site), hosts)


def add_host(site: Path, address: str, gpus: int) -> Path:
    """Returns the folder for that host. Adding it again renews its certificate."""
    if not (found := re.fullmatch(rf"(?P<host>{_HOST})(:(?P<port>\d{{1,5}}))?", address)):
        raise UsageError(f"{address!r} is not a host's name or IPv4 address")
    host, port, authority = found["host"], found["port"] or str(PORT), _authority(site)
    own = site / "hosts" / host / "site"
    make_site_folder(own, "gateway", "models")
    _write_host(own, authority, gpus, [])
    _copy_shared(site / "models", own / "models")
    write_shared(own / "gateway" / "worker.pem", authority.issue([_WORKER]))
    _write_settings(own, gpus, COMPOSE_FILE="build/worker.compose.yml", POCKMARK_PORT=port)
    servers, start = site / "gateway" / "servers.cfg", f"    server host-{host} "
    lines = [line for line in servers.read_text().splitlines() if not line.startswith(start)]
    slots = _SLOTS_A_GPU * gpus or _SLOTS_A_CPU
    lines.append(f"{start}{host}:{port} maxconn {slots} weight {gpus or 1} {_TO_A_WORKER}")
    write_shared(servers, "\n".join([*lines, ""]))
    return own.parent


def _check_hosts(hosts: Sequence[str]) -> None:
    if wrong := next((host for host in hosts if not re.fullmatch(_HOST, host)), None):
        raise UsageError(f"{wrong!r} is not a host's name or IPv4 address: leave out any port")


def _authority(site: Path) -> Authority:
    try:
        return Authority.from_pem((site / _AUTHORITY).read_bytes())
    except ValueError as error:
        raise UsageError(f"{site / _AUTHORITY} is damaged: restore it from a backup") from error


def _issue_gateway(site: Path, authority: Authority, hosts: Sequence[str]) -> None:
    write_shared(
        site / "gateway" / "gateway.pem", authority.issue([*hosts, "gateway", "localhost"])
    )
    write_shared(site / "gateway" / "client.pem", authority.issue(["gateway"], for_client=True))


def _write_host(site: Path, authority: Authority, gpus: int, bundles: Sequence[Bundle]) -> None:
    """What any host with Triton servers needs. A server that is not running is passed over."""
    write_shared(site / "gateway" / "ca.pem", authority.public_pem)
    slots = {"cpu": _SLOTS_A_CPU} | {f"gpu{n}": _SLOTS_A_GPU for n in range(max(gpus, 1))}
    lines = ["backend triton from triton"] + [
        f"    server {name} triton-{name}:8001 maxconn {most} proto h2 check-proto h2"
        for name, most in slots.items()
    ]
    write_shared(site / "gateway" / "servers.cfg", "\n".join([*lines, ""]))
    for bundle in bundles:
        _copy_shared(bundle.folder, site / "models" / bundle.manifest.name)


def _copy_shared(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    target.chmod(0o755)
    for path in source.iterdir():
        if path.is_dir():
            _copy_shared(path, target / path.name)
        else:
            write_shared(target / path.name, path.read_bytes())


def _write_settings(site: Path, gpus: int, **more: str) -> None:
    """Into the `.env` that Compose reads, beside whatever else is there."""
    profiles = ["gpu", *(f"gpu{n}" for n in range(1, gpus))] if gpus else ["cpu"]
    settings = {"COMPOSE_PROFILES": ",".join(profiles), **more}
    file = Path(os.path.abspath(site)).with_name(".env")
    kept = file.read_text().splitlines() if file.exists() else []
    lines = [line for line in kept if line.partition("=")[0].strip() not in settings]
    file.write_text(
        "\n".join([*lines, *(f"{name}={value}" for name, value in settings.items()), ""])
    )


_INGEST = """\
# The site's own daemon. Add cameras and drones to its sources.
model: {}
server: https://gateway:8443
store: /store
spool: /spool
metrics_host: 0.0.0.0
sources:
  - name: incoming
    folder: /incoming
"""
