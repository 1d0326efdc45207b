"""The arguments of `create`, `copy`, `site` and `receive`."""

from argparse import ArgumentParser
from pathlib import Path

from pockmark.cli.values import MODEL_HELP, between


def _database(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--database",
        metavar="URL",
        help="postgresql://USER@HOST/NAME, with its password in POCKMARK_DATABASE_PASSWORD "
        "(default: SQLite)",
    )


def create(parser: ArgumentParser) -> None:
    parser.add_argument("store", type=Path, metavar="STORE")
    _database(parser)


def copy(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="FROM")
    add("target", type=Path, metavar="TO", help="a new folder, or an empty store")
    _database(parser)
    add("--link-to", type=Path, metavar="DIR", help="an earlier copy, to share its photos' space")


def receive(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("store", type=Path, metavar="STORE")
    add("--host", default="127.0.0.1", help="any other address needs POCKMARK_PASSWORD")
    add("--port", type=between(0, 65535), default=8002, help="(default: 8002)")


def site(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> ArgumentParser:
        own = actions.add_parser(name, help=summary, description=summary)
        own.add_argument("--folder", type=Path, default=Path("site"), help="(default: site)")
        return own

    def names(own: ArgumentParser) -> None:
        own.add_argument("names", nargs="+", metavar="HOST", help="as clients will call this host")

    def gpus(own: ArgumentParser) -> None:
        own.add_argument("--gpus", type=between(0, 8), default=0, metavar="N", help="(default: 0)")

    init = action("init", "make the secrets and certificates; run it beside docker-compose.yml")
    names(init)
    gpus(init)
    init.add_argument(
        "--model", action="append", required=True, metavar="M", help=f"{MODEL_HELP}; repeatable"
    )
    names(action("renew", "make the gateway's certificates again"))
    token = action("token", "make a client's token, and print it once")
    token.add_argument("name", metavar="NAME", help="of a rig or a person")
    token.add_argument("--web", action="store_true", help="let it open the web pages too")
    revoke = action("revoke", "take back a client's tokens")
    revoke.add_argument("name", metavar="NAME")
    revoke.add_argument("--keep-newest", action="store_true", help="to finish a rotation")
    action("tokens", "list the clients")
    host = action("add-host", "have the gateway send photos to another host too")
    host.add_argument("address", metavar="HOST[:PORT]", help="as the gateway reaches it")
    gpus(host)
