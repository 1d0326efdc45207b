"""The arguments of `train`, `evaluate` and `import`."""

from argparse import ArgumentParser
from pathlib import Path

from pockmark.cli.values import ASSAYS, MODEL_HELP, between, listed

_FORMATS = ["coco", "cvat", "label-studio", "labelme", "masks", "voc", "yolo", "points"]


def _labels(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("labels").add_argument
    add("--format", choices=_FORMATS, type=str.lower, help="only needed if a folder has several")
    add("--organ-class", metavar="NAME", help="the class that outlines a root or leaf")
    add(
        "--point-pad",
        type=between(1.0, 500.0),
        default=18.0,
        metavar="PX",
        help="makes a point a box (default: 18)",
    )
    add(
        "--mm-per-px",
        type=between(1e-4, 1e3),
        metavar="X",
        help="the photos' scale, which a bundle needs for flights (default: from a drone's EXIF)",
    )
    add("--sheet", type=Path, metavar="FILE", help="scores or other columns, if not in DATA")


def _new_bundle(parser: ArgumentParser, assays: list[str]) -> None:
    add = parser.add_argument
    add("--assay", required=True, choices=assays, type=str.lower)
    add("--out", type=Path, metavar="DIR", help="the new bundle, named after DIR")
    add("--overwrite", action="store_true", help="replace a bundle that is there")
    add("--whole-photo", action="store_true", help="use no segmenter")
    add("--classes", type=listed, default=[], metavar="A,B", help="the marks' classes, in order")
    add(
        "--organ-size",
        type=between(64.0, 20000.0),
        metavar="PX",
        help="the working scale, as the root of an organ's area (default: from the labels)",
    )
    add("--credit", default="", metavar="TEXT", help="what the data is and whose, for the card")
    _labels(parser)


def train(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help="folders of labelled photos")
    _new_bundle(parser, ASSAYS)
    add("--check", action="store_true", help="only read the labels, and report")
    add(
        "--previews",
        type=Path,
        metavar="DIR",
        help="for --check (default: DIR.previews, or the cache)",
    )
    add("--jsonl", action="store_true", help="print JSON, not a table")
    add("--from", dest="start", metavar="M", help="start from this bundle's networks")
    add(
        "--minutes",
        type=between(0.01, 1e4),
        default=20.0,
        help="the time budget of the whole run (default: 20)",
    )
    add(
        "--segmenter-minutes",
        type=between(0.0, 1e4),
        metavar="MINUTES",
        help="the segmenter's part of it; 0 keeps the segmenter of --from",
    )
    add(
        "--network",
        type=listed,
        action="extend",
        default=[],
        metavar="A,B",
        help="yolo12n-trimmed, yolo12s, yolo11m, yolov8l, rtdetr-l, faster-rcnn, retinanet, "
        "mask-rcnn and so on; several are compared",
    )
    add(
        "--backbone",
        metavar="FILE",
        help="pretrained ResNet weights, or `none` (default: download)",
    )


def evaluate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help="folders of labelled photos")
    add("--model", required=True, metavar="M", help=MODEL_HELP)
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="for report.html and report.json (default: M-evaluation)",
    )
    add(
        "--by", action="append", default=[], metavar="COLUMN", help="break down by this; repeatable"
    )
    add("--all", action="store_true", help="score the photos that the model learned from too")
    add("--jsonl", action="store_true", help="print the JSON, not a table")
    _labels(parser)


def import_(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "weights",
        type=Path,
        metavar="WEIGHTS",
        help="an ultralytics .pt, or ONNX exported from one",
    )
    _new_bundle(parser, ASSAYS[:3])
    add("--allow-pickle", action="store_true", help="load .pt files, which can run any code")
    add("--segmenter", type=Path, metavar="WEIGHTS", help="a -seg network that outlines the organ")
    add("--from", dest="start", metavar="M", help="take this bundle's segmenter")
    add(
        "--tile",
        type=between(64, 2048),
        metavar="PX",
        help="the size it was trained at, if its file lacks it",
    )
    add(
        "--labels",
        nargs="+",
        type=Path,
        metavar="DATA",
        help="choose scale, threshold and limits on these",
    )
