"""`pockmark render`"""

import csv
import math
from argparse import Namespace

from pockmark.cli import OK, say
from pockmark.cli.progress import progress
from pockmark.errors import UsageError
from pockmark.labels.coco import COCO_FILE
from pockmark.render.dataset import TRUTH_FILE, make_empty_folder, plan_shots, write_dataset
from pockmark.render.trial import plan_trial, write_sheet

# OpenCV warps from no picture over 32,767 px wide.
_MAX_GENOTYPES_IN_A_FIELD = 20


def run(args: Namespace) -> int:
    if args.kind == "video":
        return _video(args)
    if args.kind == "flight":
        return _flight(args)
    megapixels = args.megapixels or (3 if args.kind in ("canopy", "plots", "trial") else 24)
    settings = {"seed": args.seed, "megapixels": megapixels}
    if args.kind == "trial":
        shots, sheet = plan_trial(args.count, **settings)
    else:
        shots, sheet = (
            list(plan_shots(args.kind, args.count, distance=args.distance, **settings)),
            [],
        )
    with progress(len(shots)) as advance:
        write_dataset(args.folder, shots, advance)
    if sheet:
        write_sheet(args.folder, sheet)
    say(f"{len(shots)} photos in {args.folder}, with their truth in {TRUTH_FILE} and {COCO_FILE}")
    return OK


def _video(args: Namespace) -> int:
    from pockmark.render.video import BenchVideo

    make_empty_folder(args.folder)
    video = BenchVideo(args.count, seed=args.seed)
    video.save(args.folder / "bench.mp4")
    with (args.folder / TRUTH_FILE).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("label", "total", "at_rest_s"), *video.presented])
    say(f"{args.count} presentations in {args.folder / 'bench.mp4'}, listed in {TRUTH_FILE}")
    return OK


def _flight(args: Namespace) -> int:
    from pockmark.render.field import Field, plan_flight, write_flight

    if args.count > _MAX_GENOTYPES_IN_A_FIELD:
        raise UsageError(f"a rendered field has at most {_MAX_GENOTYPES_IN_A_FIELD} genotypes")
    make_empty_folder(args.folder)
    field = Field(args.count, 3, seed=args.seed, mm_per_px=2 * args.distance)
    width = round(math.sqrt((args.megapixels or 3) * 1e6 * 4 / 3))
    size_wh = width, width * 3 // 4
    flight = plan_flight(field, size_wh, seed=args.seed)
    with progress(len(flight)) as advance:
        write_flight(args.folder, field, flight, size_wh, advance)
    say(f"{len(flight)} photos of {len(field.truth)} plots in {args.folder / 'card'}")
    return OK
