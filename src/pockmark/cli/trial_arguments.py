"""The arguments of `export`, `rank` and `web`."""

from argparse import ArgumentParser
from pathlib import Path

from pockmark.cli.values import ASSAYS, MODEL_HELP, SERVER_HELP, between, listed

_FORMATS = ["csv", "xlsx", "jsonl", "fieldbook", "breedbase", "brapi", "coco", "yolo"]


def _samples(parser: ArgumentParser) -> None:
    parser.add_argument("store", type=Path, metavar="STORE")
    add = parser.add_argument_group("samples; `pockmark web` keeps these in the store").add_argument
    add(
        "--samples",
        type=Path,
        metavar="SHEET",
        help="CSV or XLSX: plot, genotype, replication, trial",
    )
    add(
        "--id-column", metavar="NAME", help="the sheet's column of plot ids, if it has its own name"
    )
    add("--sections", metavar="LIST", help='such as "A,B,C,D?", the default for holes; or `any`')
    add("--mm-per-px", type=between(1e-4, 1e3), metavar="X", help="for photos with no scale")


def _selection(parser: ArgumentParser) -> None:
    _samples(parser)
    add = parser.add_argument
    add("--model", metavar="M", help="whose results: a name, a folder or a digest's start")
    add("--trial", metavar="NAME", help="only this trial")
    add(
        "--trait",
        metavar="NAME",
        help="count, a class, count_per_cm2, severity_pct, damaged_pct or score",
    )


def export(parser: ArgumentParser) -> None:
    _selection(parser)
    add = parser.add_argument
    add("--format", required=True, choices=_FORMATS, type=str.lower)
    add(
        "--out",
        type=Path,
        metavar="PATH",
        help="a file; a folder for coco and yolo (default: standard output)",
    )
    add(
        "--per",
        choices=["plot", "photo"],
        help="a row for each (default: photo in jsonl, else plot)",
    )
    add("--variable", metavar="NAME", help="the trait's name in the database")
    add("--variable-id", metavar="ID", help="its observationVariableDbId, for brapi")
    add(
        "--allow-rendered",
        action="store_true",
        help="give a database unreviewed values of a model that learned on rendered photos",
    )
    add("--unreviewed", action="store_true", help="for coco and yolo: add the model's own marks")


def rank(parser: ArgumentParser) -> None:
    _selection(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write each trial's CSV and plot here"
    )
    parser.add_argument("--jsonl", action="store_true", help="print JSON Lines, not a table")


def web(parser: ArgumentParser) -> None:
    _samples(parser)
    add = parser.add_argument
    add("--model", metavar="M", help=f"scan new photos with this: {MODEL_HELP}")
    add("--server", metavar="ADDRESS", help=SERVER_HELP)
    add("--watch", type=Path, metavar="FOLDER", help="take the photos that appear here")
    add("--assay", choices=ASSAYS, help="what to mark, without a model (default: holes)")
    add("--classes", type=listed, default=[], metavar="A,B", help="its classes, if not the usual")
    add("--host", default="127.0.0.1", help="any other address needs POCKMARK_PASSWORD")
    add("--port", type=between(0, 65535), default=8000, help="(default: 8000)")
    add("--certificate", type=Path, metavar="PEM", help="serve HTTPS with this certificate and key")
