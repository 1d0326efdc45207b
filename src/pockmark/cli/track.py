"""`pockmark track`"""

import sys
from argparse import Namespace

from pockmark.cli import FAILED, OK, say
from pockmark.errors import UsageError
from pockmark.inputs.files import find_photos
from pockmark.report.geojson import feature_collection
from pockmark.report.table import printable
from pockmark.telemetry.track import SUFFIXES, track_points


def run(args: Namespace) -> int:
    if not (files := find_photos(args.paths, SUFFIXES)):
        raise UsageError(f"no photos, videos or .SRT files in {', '.join(args.paths)}")
    failures = []

    def complain(source: str, message: str, has_failed: bool) -> None:
        failures.append(has_failed)
        say(printable(f"{source}: {message}"))

    sys.stdout.buffer.writelines(feature_collection(track_points(files, complain)))
    sys.stdout.buffer.flush()
    return FAILED if any(failures) else OK
