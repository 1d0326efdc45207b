"""The `pockmark` command. Each of its commands is one typed function.

A command imports the library only when it runs, so that help is quick and needs no extra.
"""

import io
import logging
import os
import sys
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from pockmark.errors import PockmarkError, UsageError
from pockmark.system.text import printable
from pockmark.version import __version__

OK, FAILED, WRONG_CALL, INTERRUPTED = 0, 1, 2, 130

_COMMANDS = {
    "scanning:scan": "Count the marks in photos.",
    "serve:serve": "Serve bundles through Triton.",
    "ingest:ingest": "Stream photos from cameras and folders into a store.",
    "scanning:rescan": "Scan a store's photos with another model.",
    "web:web": "Take, name, review and rank photos in a browser.",
    "trials:rank": "Rank a trial's genotypes.",
    "trials:export": "Write out a store's plots, results or labels.",
    "stores:photos": "List a store's photos with their names.",
    "stores:name": "Name a photo in a store, set it aside, or vouch for it.",
    "drones:track": "Print a drone's positions as GeoJSON.",
    "drones:map_": "Count a flight's ground once, plot by plot.",
    "drones:altitude": "Plan how high a camera may fly.",
    "serve:build": "Compile TensorRT engines and the GPU model repository.",
    "training:train": "Train a bundle on labelled photos.",
    "training:evaluate": "Score a bundle on labelled photos.",
    "training:import_": "Make a bundle of weights trained elsewhere.",
    "render:render": "Draw roots, plots or canopies whose damage is known.",
    "stores:create": "Make an empty store, in a folder or with PostgreSQL.",
    "stores:copy": "Copy a store: to back it up, restore it or move it.",
    "site:site": "Make a site's secrets, tokens and hosts.",
    "web:receive": "Take in what remote rigs send through the gateway.",
    "doctor:doctor": "Check what this install can do.",
}

app = App(
    name="pockmark",
    help="Counts pest damage on roots and leaves from photos.",
    version=f"pockmark {__version__}",
    help_format="plaintext",
    default_parameter=Parameter(
        negative=(),
        show_default=lambda value: value or None,
        allow_repeating=True,
        json_list=False,
        json_dict=False,
    ),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
for _place, (_function, _summary) in enumerate(_COMMANDS.items()):
    app.command(f"pockmark.cli.{_function}", help=_summary, sort_key=_place)


@app.default
def _no_command(*words: Annotated[str, Parameter(show=False)]) -> None:
    given = f"there is no command {words[0]!r}" if words else "give a command"
    raise UsageError(f"{given}: `pockmark --help` lists them")


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Every core already has a photo. Threads inside numpy would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pockmark").setLevel(logging.INFO)
    try:
        status = app(argv, print_error=False, exit_on_error=False)
        sys.stdout.flush()
        return status or OK
    except (CycloptsError, PockmarkError) as error:
        say(f"pockmark: {_in_one_line(error)}")
        return WRONG_CALL
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            say(f"pockmark: {error.filename or 'cannot go on'}: {error.strerror or error}")
        _drop_unwritable_output()
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED


def _in_one_line(error: Exception) -> str:
    from pydantic import ValidationError

    from pockmark.schema.manifest import first_problem

    if isinstance(error, CycloptsError) and isinstance(error.__cause__, ValidationError):
        return f"--{first_problem(error.__cause__)}"
    return str(error)


def _drop_unwritable_output() -> None:
    """Keeps Python from failing once more as it exits, on a closed pipe or a full disk."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(*lines: str | None) -> None:
    """Tells the user, on standard error. A file's name in a line cannot steer the terminal."""
    for line in filter(None, lines):
        print(printable(line), file=sys.stderr, flush=True)
