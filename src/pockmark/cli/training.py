"""`pockmark train`, `evaluate` and `import`"""

import csv
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from pockmark.cli import FAILED, OK, say
from pockmark.cli.options import ANY_CASE, AssayName, Jsonl, Model, Scale, between, listed
from pockmark.cli.progress import stages
from pockmark.errors import UsageError
from pockmark.system.extras import require
from pockmark.system.text import printable

if TYPE_CHECKING:
    from pockmark.labels.labelset import LabelSet
    from pockmark.labels.read import Reading
    from pockmark.training.plan import Recipe

_SEGMENTERS = {
    "outlines": "train the segmenter on the set's outlines",
    "bundle": "take the segmenter of --from",
    "rendered plots": "train the segmenter on rendered plots, as no root is outlined",
    "whole photo": "count the whole of each photo",
}

Data = Annotated[list[Path], Parameter(help="Folders of labelled photos.")]
Format = Literal["coco", "cvat", "label-studio", "labelme", "masks", "voc", "yolo", "points"]


@Parameter(name="*", group="Labels")
@dataclass(frozen=True)
class LabelOptions:
    format: Annotated[Format | None, ANY_CASE] = None
    "Only needed if a folder has several."
    organ_class: str | None = None
    "The class that outlines a root or leaf."
    point_pad: Annotated[float, between(1, 500)] = 18.0
    "Makes a point a box, in pixels."
    sheet: Path | None = None
    "Scores or other columns, if they are not with the photos."
    mm_per_px: Scale = None
    "The photos' scale, which a bundle needs for flights. The default is from a drone's EXIF."

    def reading(self, assay: str, classes: Sequence[str]) -> "Reading":
        from pockmark.assays import assay_named
        from pockmark.labels.read import Reading

        given = self.organ_class, self.point_pad, self.sheet, self.mm_per_px
        return Reading(assay_named(assay), self.format, classes, *given)


@Parameter(name="*")
@dataclass(frozen=True)
class NewBundle:
    assay: Annotated[AssayName, ANY_CASE]
    out: Path | None = None
    "The new bundle's folder, which also names it."
    overwrite: bool = False
    "Replace a bundle that is there."
    whole_photo: bool = False
    "Use no segmenter."
    classes: str | None = None
    "The marks' classes in order, as A,B."
    organ_size: Annotated[float | None, between(64, 20_000)] = None
    "The working scale, as the root of an organ's area in pixels. The default is from the labels."
    credit: str = ""
    "What the data is and whose, for the card."

    def folder(self, job: str) -> Path:
        from pockmark.training.staging import check_out

        if not self.out:
            raise UsageError(f"{job} needs --out, a folder for the new bundle")
        check_out(self.out.resolve(), overwrite=self.overwrite)
        return self.out.resolve()


def _remarks(labels: "LabelSet") -> list[str]:
    problems = [f"{own} (left out)" if own.left_out else str(own) for own in labels.problems]
    return [printable(line) for line in (*problems, *labels.notes)]


def _read(data: list[Path], reading: "Reading") -> "LabelSet":
    """Reads labels, and says what is wrong with them."""
    from pockmark.labels.read import read_labels

    say(*_remarks(labels := read_labels(data, reading)))
    return labels


def train(
    data: Data,
    /,
    *,
    new: NewBundle,
    labelled: LabelOptions = LabelOptions(),
    check: bool = False,
    previews: Path | None = None,
    jsonl: Jsonl = False,
    start: Annotated[str | None, Parameter(name="--from")] = None,
    minutes: Annotated[float, between(0.01, 1e4)] = 20.0,
    segmenter_minutes: Annotated[float | None, between(0, 1e4)] = None,
    network: tuple[str, ...] = (),
    backbone: str | None = None,
) -> int:
    """Train a bundle on labelled photos.

    Args:
        check: Only read the labels, and report.
        previews: A folder for --check. The default is beside --out, or in the cache.
        start: Start from this bundle's networks.
        minutes: The time budget of the whole run.
        segmenter_minutes: The segmenter's part of it; 0 keeps the segmenter of --from.
        network: yolo12n-trimmed, yolo12s, yolo11m, yolov8l, rtdetr-l, faster-rcnn, retinanet,
            mask-rcnn and so on. Several, as A,B, are compared.
        backbone: A file of pretrained ResNet weights, or `none`. The default is to download them.
    """
    started = time.monotonic()
    from pockmark.inputs.bundle import load_bundle
    from pockmark.report.table import aligned
    from pockmark.system.cache import cache_folder
    from pockmark.training.plan import Recipe
    from pockmark.training.staging import COMPARISON_FILE

    recipe = Recipe(
        labelled.reading(new.assay, listed(new.classes)),
        minutes=minutes,
        segmenter_minutes=segmenter_minutes,
        networks=tuple(listed(*network)),
        organ_size_px=new.organ_size,
        start=load_bundle(start) if start else None,
        whole_photo=new.whole_photo,
        backbone=backbone,
        credit=new.credit,
    )
    several = len(recipe.architectures) > 1
    if check:
        beside = new.out and Path(f"{new.out.resolve()}.previews")
        folder = previews or beside or cache_folder() / "previews" / data[0].resolve().name
        return _check(data, recipe, folder, jsonl=jsonl)
    out = new.folder("training")
    require("train", "training", "torch", "ultralytics", "onnxslim")
    labels = _read(data, recipe.reading)
    from pockmark.training.train import train

    bundles = train(labels, out, recipe, overwrite=new.overwrite, started=started)
    if jsonl:
        for bundle in bundles:
            print(json.dumps({"bundle": str(bundle.folder), **bundle.manifest.scores}))
    elif several:
        print(aligned(list(csv.reader((out / COMPARISON_FILE).read_text().splitlines()))))
    else:
        print(aligned([[name, f"{score:g}"] for name, score in bundles[0].manifest.scores.items()]))
    took = f"in {(time.monotonic() - started) / 60:.1f} minutes"
    say(f"Wrote {new.out} {took}. {'Each' if several else 'Its'} model card says how it scored.")
    return OK


def _check(data: list[Path], recipe: "Recipe", previews: Path, *, jsonl: bool) -> int:
    from pockmark.labels.read import read_labels
    from pockmark.training.check import check

    labels = read_labels(data, recipe.reading)
    report = check(labels, recipe, previews)
    if jsonl:
        say(*_remarks(labels))
        print(json.dumps(report))
    else:
        print("\n".join([*_summary(report), *_remarks(labels), *_outlook(report, previews)]))
    failed = not labels.formats or any(problem.left_out for problem in labels.problems)
    return FAILED if failed else OK


def _summary(report: dict[str, Any]) -> list[str]:
    classes = ", ".join(f"{name} {count}" for name, count in report["classes"].items())
    formats = " and ".join(report["formats"]) or "no known format"
    return [
        f"{report['photos']} photos and {report['marks']} marks, as {formats}",
        f"Usable: {report['usable_photos']} photos of {report['samples']} samples, with "
        f"{report['usable_marks']} marks and {report['organs']} outlined organs",
        printable(f"Classes: {classes or 'none'}"),
        f"Problems: {len(report['problems']) or 'none'}",
    ]


def _outlook(report: dict[str, Any], previews: Path) -> list[str]:
    plan, lines = report["plan"], [f"Previews: {previews}"] * bool(report["previews"])
    if report["needs"]:
        return lines + [f"A full run needs {want}" for want in report["needs"]]
    split = ", ".join(f"{count} to {part}" for part, count in plan["split"].items())
    steps = [f"split the photos: {split}", _SEGMENTERS[plan["segmenter"]]]
    if plan["organ_size_px"]:
        steps.append(f"work at a size of {plan['organ_size_px']:g} px")
    steps.append(
        f"train {', '.join(plan['networks'])}, and end in about {plan['minutes']:g} minutes"
    )
    return [*lines, "A full run would", *(f"  {step}" for step in steps)]


def evaluate(
    data: Data,
    /,
    *,
    model: Model,
    out: Path | None = None,
    by: tuple[str, ...] = (),
    all: bool = False,
    jsonl: Jsonl = False,
    labelled: LabelOptions = LabelOptions(),
) -> int:
    """Score a bundle on labelled photos.

    Args:
        out: A folder for report.html and report.json. The default is MODEL-evaluation.
        by: Break down by this column. Repeatable.
        all: Score the photos that the model learned from too.
    """
    require("train", "an evaluation", "matplotlib", "jinja2")
    from pockmark.evaluation.scores import SCORE_NAMES
    from pockmark.inputs.bundle import load_bundle
    from pockmark.report.table import aligned
    from pockmark.training.evaluating import evaluate

    bundle = load_bundle(model)
    labels = _read(data, labelled.reading(bundle.manifest.assay, bundle.manifest.classes))
    with stages() as stage:
        done = evaluate(bundle, labels, out, by=by, every=all, progress=stage)
    scores = {SCORE_NAMES[key]: value for key, value in done.found.items() if key in SCORE_NAMES}
    table = [[name, f"{value:.3f}"] for name, value in scores.items()]
    print(json.dumps(done.found) if jsonl else aligned(table))
    say(*done.found["notes"], bundle.info.notice)
    say(f"Scored {done.photos} photos. The report is {done.page}, with its JSON beside it.")
    return FAILED if any(problem.left_out for problem in labels.problems) else OK


def import_(
    weights: Path,
    /,
    *,
    new: NewBundle,
    allow_pickle: bool = False,
    segmenter: Path | None = None,
    start: Annotated[str | None, Parameter(name="--from")] = None,
    tile: Annotated[int | None, between(64, 2048)] = None,
    labels: Annotated[list[Path] | None, Parameter(consume_multiple=1)] = None,
    labelled: LabelOptions = LabelOptions(),
) -> None:
    """Make a bundle of weights trained elsewhere.

    Args:
        weights: An ultralytics .pt, or ONNX exported from one.
        allow_pickle: Load .pt files, which can run any code.
        segmenter: The weights of a -seg network that outlines the organ.
        start: Take this bundle's segmenter.
        tile: The size in pixels that it was trained at, if its file lacks it.
        labels: Choose scale, threshold and limits on these folders of labelled photos.
    """
    from pockmark.training.importing import import_bundle
    from pockmark.training.weights import Weights

    out = new.folder("importing")
    given = Weights(weights, new.assay, allow_pickle, tile, segmenter, start, new.whole_photo)
    job = given.as_import(
        listed(new.classes),
        new.organ_size,
        new.credit,
        lambda classes: _read(labels, labelled.reading(new.assay, classes)) if labels else None,
    )
    bundle = import_bundle(job, out, overwrite=new.overwrite)
    say(f"Wrote {new.out}. Its detector gives the same output as {weights.name}.")
    if not labels:
        size_px = bundle.manifest.working_scale.organ_size_px
        say(f"Its scale of {size_px:.0f} px, threshold and limits are not measured: see --labels.")
