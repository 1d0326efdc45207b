"""`pockmark render`"""

from argparse import Namespace

from pockmark.build.labels import COCO_FILE
from pockmark.cli import OK, say
from pockmark.cli.progress import progress
from pockmark.render.dataset import TRUTH_FILE, plan_shots, write_dataset


def run(args: Namespace) -> int:
    shots = list(
        plan_shots(
            args.kind,
            args.count,
            seed=args.seed,
            megapixels=args.megapixels,
            distance=args.distance,
        )
    )
    with progress(len(shots)) as advance:
        write_dataset(args.folder, shots, advance)
    say(f"{len(shots)} photos in {args.folder}, with their holes in {TRUTH_FILE} and {COCO_FILE}")
    return OK
