"""The `pockmark` command. A command's module is imported only when it runs."""

import importlib
import io
import logging
import os
import sys

from pockmark.cli.parser import make_parser
from pockmark.errors import PockmarkError

OK, FAILED, WRONG_CALL, INTERRUPTED = 0, 1, 2, 130


def main(argv: list[str] | None = None) -> int:
    args = make_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Every core already has a photo. Threads inside numpy would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pockmark").setLevel(logging.INFO)
    try:
        return int(importlib.import_module(f"pockmark.cli.{args.command}").run(args))
    except PockmarkError as error:
        say(f"pockmark: {error}")
        return WRONG_CALL
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except OSError as error:
        say(f"pockmark: {error.filename or 'cannot go on'}: {error.strerror or error}")
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
