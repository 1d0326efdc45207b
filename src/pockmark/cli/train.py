"""`pockmark train`"""

import csv
import json
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from pockmark.cli import FAILED, OK, say
from pockmark.cli.labels import reading_of, remarks, say_remarks
from pockmark.errors import UsageError
from pockmark.inputs.bundle import load_bundle
from pockmark.labels.labelset import LabelSet
from pockmark.labels.read import read_labels
from pockmark.report.table import aligned, printable
from pockmark.system.cache import cache_folder
from pockmark.system.extras import require
from pockmark.training.plan import Recipe
from pockmark.training.staging import COMPARISON_FILE, check_out

_SEGMENTERS = {
    "outlines": "train the segmenter on the set's outlines",
    "bundle": "take the segmenter of --from",
    "rendered plots": "train the segmenter on rendered plots, as no root is outlined",
    "whole photo": "count the whole of each photo",
}


def run(args: Namespace) -> int:
    started = time.monotonic()
    recipe = Recipe(
        reading_of(args, args.assay, args.classes),
        minutes=args.minutes,
        segmenter_minutes=args.segmenter_minutes,
        networks=tuple(args.network),
        organ_size_px=args.organ_size,
        start=load_bundle(args.start) if args.start else None,
        whole_photo=args.whole_photo,
        backbone=args.backbone,
        credit=args.credit,
    )
    several = len(recipe.architectures) > 1
    if args.check:
        return _check(args, read_labels(args.data, recipe.reading), recipe)
    if not args.out:
        raise UsageError("training needs --out, a folder for the new bundle")
    require("train", "training", "torch", "ultralytics", "onnxslim")
    check_out(out := args.out.resolve(), overwrite=args.overwrite)
    labels = read_labels(args.data, recipe.reading)
    say_remarks(labels)
    from pockmark.training.train import train

    bundles = train(labels, out, recipe, overwrite=args.overwrite, started=started)
    if args.jsonl:
        for bundle in bundles:
            print(json.dumps({"bundle": str(bundle.folder), **bundle.manifest.scores}))
    elif several:
        print(aligned(list(csv.reader((out / COMPARISON_FILE).read_text().splitlines()))))
    else:
        print(aligned([[name, f"{score:g}"] for name, score in bundles[0].manifest.scores.items()]))
    took = f"in {(time.monotonic() - started) / 60:.1f} minutes"
    say(f"Wrote {args.out} {took}. {'Each' if several else 'Its'} model card says how it scored.")
    return OK


def _check(args: Namespace, labels: LabelSet, recipe: Recipe) -> int:
    from pockmark.training.check import check

    beside = args.out and Path(f"{args.out.resolve()}.previews")
    folder = args.previews or beside or cache_folder() / "previews" / args.data[0].resolve().name
    report = check(labels, recipe, folder)
    if args.jsonl:
        say_remarks(labels)
        print(json.dumps(report))
    else:
        print("\n".join([*_summary(report), *remarks(labels), *_outlook(report, folder)]))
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
