"""Every command's arguments. Nothing slow is imported here."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path

from pockmark.cli import drone_arguments, site_arguments, training_arguments, trial_arguments
from pockmark.cli.values import MODEL_HELP, add_engine, between
from pockmark.version import __version__


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="pockmark", description="Counts pest damage on roots and leaves from photos."
    )
    parser.add_argument("--version", action="version", version=f"pockmark {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_arguments in (
        ("scan", "count the marks in photos", _scan),
        ("serve", "serve bundles through Triton", _serve),
        ("ingest", "stream photos from cameras and folders into a store", _ingest),
        ("rescan", "scan a store's photos with another model", _rescan),
        ("web", "take, name, review and rank photos in a browser", trial_arguments.web),
        ("rank", "rank a trial's genotypes", trial_arguments.rank),
        ("export", "write out a store's plots, results or labels", trial_arguments.export),
        ("photos", "list a store's photos with their names", _photos),
        ("name", "name a photo in a store, or set it aside", _name),
        ("track", "print a drone's positions as GeoJSON", drone_arguments.track),
        ("map", "count a flight's ground once, plot by plot", drone_arguments.map_),
        ("altitude", "plan how high a camera may fly", drone_arguments.altitude),
        ("build", "compile TensorRT engines and the GPU model repository", _build),
        ("train", "train a bundle on labelled photos", training_arguments.train),
        ("evaluate", "score a bundle on labelled photos", training_arguments.evaluate),
        ("import", "make a bundle of weights trained elsewhere", training_arguments.import_),
        ("render", "draw roots, plots or canopies whose damage is known", _render),
        ("create", "make an empty store, in a folder or with PostgreSQL", site_arguments.create),
        ("copy", "copy a store: to back it up, restore it or move it", site_arguments.copy),
        ("site", "make a site's secrets, tokens and hosts", site_arguments.site),
        ("receive", "take in what remote rigs send through the gateway", site_arguments.receive),
        ("doctor", "check what this install can do", _doctor),
    ):
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser


def _scanning(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, metavar="M", help=MODEL_HELP)
    add_engine(parser)
    add("--jsonl", action="store_true", help="print JSON Lines, not a table")


def _scan(parser: ArgumentParser) -> None:
    _scanning(parser)
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="photos, or folders to search")
    add(
        "--mm-per-px",
        type=float,
        metavar="X",
        help="the photos' scale (default: judged by organ size)",
    )
    add(
        "--region",
        type=float,
        nargs=4,
        metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"),
        help="count only within these pixels",
    )
    add("--out", type=Path, metavar="DIR", help="write CSV, JSON Lines and marked photos here")
    add("--store", type=Path, metavar="DIR", help="keep the photos and their results here")


def _ingest(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="a YAML file")
    parser.add_argument("--once", action="store_true", help="finish what is there, then exit")


def _rescan(parser: ArgumentParser) -> None:
    parser.add_argument("store", type=Path, metavar="STORE")
    _scanning(parser)


def _photos(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("store", type=Path, metavar="STORE")
    add("--unnamed", action="store_true", help="only those with no sample")
    add(
        "--conflicts",
        action="store_true",
        help="only rivals for a section, and bytes under two names",
    )
    add("--jsonl", action="store_true", help="print JSON Lines, not a table")


def _name(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("store", type=Path, metavar="STORE")
    add("photo", metavar="PHOTO", help="its id or its path, as `pockmark photos` lists them")
    add("sample", nargs="?", metavar="SAMPLE", help='"" takes the name away')
    add("section", nargs="?", metavar="SECTION")
    add("--trial")
    add("--replication")
    add(
        "--set-aside",
        action=BooleanOptionalAction,
        help="keep it out of every count, as after a retake",
    )


def _models(parser: ArgumentParser, *, required: bool = True) -> None:
    add = parser.add_argument
    add(
        "--model",
        required=required,
        action="append",
        default=[],
        metavar="M",
        help=f"{MODEL_HELP}; repeatable",
    )
    add("--precision", choices=["fp16", "int8"], default="fp16", help="on a GPU (default: fp16)")


def _build(parser: ArgumentParser) -> None:
    _models(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="(default: in the cache)")


def _serve(parser: ArgumentParser) -> None:
    _models(parser, required=False)
    add = parser.add_argument
    add("--watch", type=Path, metavar="DIR", help="serve the bundles in here, and follow changes")
    add("--device", choices=["cpu", "cuda"], default="cpu", help="cuda needs the container")
    add("--host", default="127.0.0.1", help="another address needs the container")
    add("--port", type=between(0, 65535), default=8001, help="for gRPC (default: 8001)")
    add("--log", type=Path, metavar="FILE", help="keep Triton's own log here")


def _render(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a new folder")
    add(
        "--kind",
        choices=[
            "sections",
            "whole",
            "tray",
            "empty",
            "video",
            "canopy",
            "plots",
            "trial",
            "flight",
        ],
        default="sections",
        help="each section of a lined root (default), a root without lines, many roots, none, "
        "a video of roots at a bench, a canopy, two views of a plot, "
        "a trial of --count genotypes with its sample sheet, or a drone's flight over as many",
    )
    add("--count", type=between(1, 100_000), default=3, help="roots, trays or plots (default: 3)")
    add(
        "--megapixels",
        type=between(0.1, 120.0),
        metavar="MP",
        help="(default: 24 for roots, else 3)",
    )
    add("--distance", type=between(0.5, 10.0), default=1.0, metavar="X", help="2 is twice as far")
    add("--seed", type=between(0, 2**31), default=1, help="the same seed draws the same roots")


def _doctor(parser: ArgumentParser) -> None:
    parser.add_argument("--server", metavar="HOST:PORT", help="check this server too")
