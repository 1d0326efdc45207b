"""`pockmark site`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from pockmark.cli import say
from pockmark.cli.options import Models, between
from pockmark.errors import UsageError
from pockmark.system.extras import require

if TYPE_CHECKING:
    from pockmark.site.tokens import Tokens

site = App(name="site", help="Make a site's secrets, tokens and hosts.")

Folder = Annotated[Path, Parameter(help="The site's folder.")]
Hosts = Annotated[list[str], Parameter(help="As clients will call this host.")]
Gpus = Annotated[int, between(0, 8)]

_SITE = Path("site")
_APPLY = "It takes effect with `docker compose kill -s USR2 gateway`, which drops no call."


def _tokens_in(folder: Path) -> "Tokens":
    """Checks that a folder is a site's, and opens its tokens."""
    require("service", "setting up a site", "cryptography")
    from pockmark.site.folder import check
    from pockmark.site.tokens import Tokens

    check(folder)
    return Tokens(folder)


@site.default
def _no_action() -> None:
    raise UsageError("give an action, as `pockmark site --help` lists them")


@site.command
def init(hosts: Hosts, /, *, model: Models, gpus: Gpus = 0, folder: Folder = _SITE) -> None:
    """Make the secrets and certificates. Run it beside docker-compose.yml."""
    require("service", "setting up a site", "cryptography")
    from pockmark.inputs.bundle import load_bundle
    from pockmark.site.folder import create

    print(create(folder, hosts, gpus, [load_bundle(name) for name in model]))
    say(
        "That is the token of `admin`, shown only now. Run `docker compose up -d`, and open "
        f"https://{hosts[0]}:8443 with it as the password.",
        f"Give clients {folder / 'ca.pem'}, and tokens from `pockmark site token NAME`.",
    )


@site.command
def renew(hosts: Hosts, /, *, folder: Folder = _SITE) -> None:
    """Make the gateway's certificates again."""
    _tokens_in(folder)
    from pockmark.site.folder import renew

    renew(folder, hosts)
    say(_APPLY)


@site.command
def token(name: str, /, *, web: bool = False, folder: Folder = _SITE) -> None:
    """Make a client's token, and print it once.

    Args:
        name: Of a rig or a person.
        web: Let it open the web pages too.
    """
    print(_tokens_in(folder).issue(name, web=web))
    say(_APPLY)


@site.command
def revoke(name: str, /, *, keep_newest: bool = False, folder: Folder = _SITE) -> None:
    """Take back a client's tokens.

    Args:
        keep_newest: To finish a rotation.
    """
    count = _tokens_in(folder).revoke(name, keep_newest=keep_newest)
    say(f"Revoked {count} of its tokens.", _APPLY)


@site.command
def tokens(*, folder: Folder = _SITE) -> None:
    """List the clients."""
    from pockmark.report.table import aligned

    print(aligned([["name", "may use", "made"], *_tokens_in(folder).listed()]))


@site.command
def add_host(address: str, /, *, gpus: Gpus = 0, folder: Folder = _SITE) -> None:
    """Have the gateway send photos to another host too.

    Args:
        address: HOST or HOST:PORT, as the gateway reaches it.
    """
    _tokens_in(folder)
    from pockmark.site.folder import add_host

    made = add_host(folder, address, gpus)
    say(f"Copy what is in {made} into a checkout on that host, and `docker compose up -d`.", _APPLY)
