"""`pockmark render`"""

import csv
from argparse import Namespace

from pockmark.cli import OK, say
from pockmark.cli.progress import progress
from pockmark.labels.coco import COCO_FILE
from pockmark.render.dataset import TRUTH_FILE, make_empty_folder, plan_shots, write_dataset
from pockmark.render.trial import plan_trial, write_sheet


def run(args: Namespace) -> int:
    if args.kind == "video":
        return _video(args)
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
