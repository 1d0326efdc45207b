"""`pockmark altitude`"""

import json
from argparse import Namespace
from dataclasses import asdict, astuple

from pockmark.cli import OK, say
from pockmark.drone.planning import EXPOSURE_S, flight_levels
from pockmark.errors import UsageError
from pockmark.inputs.bundle import load_bundle
from pockmark.inputs.files import read_photo
from pockmark.report.table import aligned
from pockmark.telemetry.photo import read_exposure

_HEADINGS = ["", "height, m", "mm a pixel", "lines apart, m", "photos apart, m", "top speed, m/s"]


def run(args: Namespace) -> int:
    bundle, fov_deg, size_wh = load_bundle(args.model), args.fov, args.size
    if args.photo:
        exposure = read_exposure(read_photo(args.photo))
        fov_deg, size_wh = fov_deg or exposure.pose.fov_deg, size_wh or exposure.size_wh
    if not (fov_deg and size_wh):
        raise UsageError("give a photo that records its focal length, or --fov and --size")
    levels = flight_levels(bundle.manifest, fov_deg, size_wh, args.overlap)
    if args.jsonl:
        print(*(json.dumps(asdict(level)) for level in levels), sep="\n")
    else:
        print(aligned([_HEADINGS, *([str(cell) for cell in astuple(level)] for level in levels)]))
    say(
        f"For {size_wh[0]} x {size_wh[1]} px across {fov_deg:.0f} degrees, "
        f"{args.overlap:g}% overlap and an exposure of 1/{1 / EXPOSURE_S:.0f} s. "
        "Heights are above the crop."
    )
    if notice := bundle.info.notice:
        say(notice)
    return OK
