"""`pockmark train`"""

from argparse import Namespace

from pockmark.cli import OK, say
from pockmark.extras import require


def run(args: Namespace) -> int:
    require("train", "training", "torch", "ultralytics", "onnxslim")
    from pockmark.build.train import Recipe, train

    recipe = Recipe(
        assay=args.assay,
        minutes=args.minutes,
        segmenter_minutes=args.segmenter_minutes,
        network=args.network,
        organ_size_px=args.organ_size,
        start=args.start,
        credit=args.credit,
    )
    bundle = train(args.data, args.out, recipe)
    for name, score in bundle.manifest.scores.items():
        print(f"{name}: {score:g}")
    say(f"Wrote the bundle {args.out}. Its model card says how it scored.")
    return OK
