"""`pockmark site`"""

from argparse import Namespace

from pockmark.cli import OK, say
from pockmark.inputs.bundle import load_bundle
from pockmark.report.table import aligned
from pockmark.system.extras import require

_APPLY = "It takes effect with `docker compose kill -s USR2 gateway`, which drops no call."


def run(args: Namespace) -> int:
    require("service", "setting up a site", "cryptography")
    from pockmark.site import folder
    from pockmark.site.tokens import Tokens

    if args.action == "init":
        print(folder.create(args.folder, args.names, args.gpus, [*map(load_bundle, args.model)]))
        say(
            "That is the token of `admin`, shown only now. Run `docker compose up -d`, and open "
            f"https://{args.names[0]}:8443 with it as the password.\n"
            f"Give clients {args.folder / 'ca.pem'}, and tokens from `pockmark site token NAME`."
        )
        return OK
    folder.check(args.folder)
    tokens = Tokens(args.folder)
    match args.action:
        case "tokens":
            print(aligned([["name", "may use", "made"], *tokens.listed()]))
            return OK
        case "token":
            print(tokens.issue(args.name, web=args.web))
        case "revoke":
            say(f"Revoked {tokens.revoke(args.name, keep_newest=args.keep_newest)} of its tokens.")
        case "renew":
            folder.renew(args.folder, args.names)
        case "add-host":
            made = folder.add_host(args.folder, args.address, args.gpus)
            say(f"Copy what is in {made} into a checkout on that host, and `docker compose up -d`.")
    say(_APPLY)
    return OK
