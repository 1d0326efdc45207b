"""`pockmark track`, `map` and `altitude`"""

import json
import sys
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from pockmark.cli import FAILED, OK, say
from pockmark.cli.options import Jsonl, Model, Scanning, StoreFolder, between
from pockmark.cli.progress import stages
from pockmark.drone.request import MapRequest
from pockmark.errors import UsageError
from pockmark.system.extras import DRONE_MODULES, require

if TYPE_CHECKING:
    from pockmark.drone.flight import Flight

_LEVEL_HEADINGS = ["height, m", "mm a pixel", "lines apart, m", "photos apart, m", "top speed, m/s"]

Layer = Literal["plots", "frames", "marks"]


def track(paths: list[str], /) -> int:
    """Print a drone's positions as GeoJSON.

    Args:
        paths: Photos, videos, .SRT files or folders.
    """
    from pockmark.inputs.files import find_photos
    from pockmark.report.geojson import feature_collection
    from pockmark.telemetry.track import SUFFIXES, track_points

    if not (files := find_photos(paths, SUFFIXES)):
        raise UsageError(f"no photos, videos or .SRT files in {', '.join(paths)}")
    failures = []

    def complain(source: str, message: str, has_failed: bool) -> None:
        failures.append(has_failed)
        say(f"{source}: {message}")

    sys.stdout.buffer.writelines(feature_collection(track_points(files, complain)))
    return FAILED if any(failures) else OK


def map_(
    store: StoreFolder,
    /,
    *,
    add: Path | None = None,
    flight: str | None = None,
    model: str | None = None,
    how: Scanning = Scanning(),
    out: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    layer: Layer | None = None,
    jsonl: Jsonl = False,
    request: Annotated[
        MapRequest, Parameter(name="*", group="Kept with the flight", allow_leading_hyphen=True)
    ] = MapRequest(),
) -> int:
    """Count a flight's ground once, plot by plot.

    Args:
        add: First take in this memory card or video.
        flight: The default is the newest; with --add, one that is named by its date.
        model: A shipped name or a bundle's folder, to count a new flight or to count again.
        out: Write GeoJSON into this file; - is standard output.
        layer: For --out. The default is plots, if there are any.
    """
    require("drone", "mapping a flight", *DRONE_MODULES)
    from pockmark.drone.changes import Change, apply
    from pockmark.ingest.card import add_card
    from pockmark.scanner.engine import open_engine
    from pockmark.schema.options import Options
    from pockmark.store.store import Store

    Options.parse({"confidence": how.confidence})
    if add and not model:
        raise UsageError("--add needs --model, to count with")
    if out and out.resolve() in [path.resolve() for path in request.files]:
        raise UsageError("--out names a file that is being read")
    with ExitStack() as held:
        engine = None
        if model:
            engine = held.enter_context(closing(open_engine(model, how.server, how.device)))
        names, is_whole = [flight or ""], True
        if add:
            added = add_card(store, add, flight, engine)
            say(f"{added.frames:,} new frames from {add}.")
            names, is_whole = added.flights, added.is_whole
            if names[1:] and (out or not request.suits_several(are_new=added.frames > 0)):
                raise UsageError(
                    f"its frames are kept, as {' and '.join(names)}: choose a --flight"
                )
        opened, change = (
            held.enter_context(Store(store)),
            Change.of(request, engine, how.confidence),
        )
        for name in names:
            with stages() as stage:
                changed = apply(opened, name, change, stage)
            is_whole &= _report(changed, out, layer, jsonl=jsonl)
        return OK if is_whole else FAILED


def _report(flight: "Flight", out: Path | None, layer: Layer | None, *, jsonl: bool) -> bool:
    """Prints a flight's figures, and returns whether it has those that were asked for."""
    from pockmark.drone.layers import features_of
    from pockmark.drone.summary import facts, problems
    from pockmark.drone.tally import plot_records
    from pockmark.report.geojson import feature_collection
    from pockmark.report.output import opened

    say(f"{flight.name}:", *facts(flight), *problems(flight))
    say(flight.model.notice if flight.model else None)
    if out:
        features = features_of(flight, layer)
        with opened(None if str(out) == "-" else out) as file:
            file.writelines(feature_collection(features))
    if not (survey := flight.survey) or survey.counts is None or survey.withheld:
        return False
    if str(out) != "-":
        whole = {"flight": flight.name, "area_m2": survey.area_m2}
        whole |= {f"count_{name}": count for name, count in survey.counts.items()}
        records = plot_records(flight) or [whole]
        headings = [heading.removeprefix("count_") for heading in records[0]]
        _print(records, headings, jsonl=jsonl)
    return True


def _print(records: list[dict[str, Any]], headings: list[str], *, jsonl: bool) -> None:
    from pockmark.report.table import aligned

    rows = [["" if cell is None else str(cell) for cell in record.values()] for record in records]
    print("\n".join(map(json.dumps, records)) if jsonl else aligned([headings, *rows]))


def altitude(
    photo: Path | None = None,
    /,
    *,
    model: Model,
    fov: Annotated[float | None, between(1, 160)] = None,
    size: Annotated[
        tuple[int, int] | None, between(16, 100_000), Parameter(metavar="WIDTH HEIGHT")
    ] = None,
    overlap: Annotated[float, between(10, 95)] = 80,
    jsonl: Jsonl = False,
) -> None:
    """Plan how high a camera may fly.

    Args:
        photo: Any photo from the drone's camera.
        fov: In degrees, across the photo's width.
        size: In pixels.
        overlap: In percent.
    """
    from pockmark.drone.planning import EXPOSURE_S, flight_levels
    from pockmark.inputs.bundle import load_bundle
    from pockmark.inputs.files import read_photo
    from pockmark.telemetry.photo import read_exposure

    bundle = load_bundle(model)
    if photo:
        exposure = read_exposure(read_photo(photo))
        fov, size = fov or exposure.pose.fov_deg, size or exposure.size_wh
    if not (fov and size):
        raise UsageError("give a photo that records its focal length, or --fov and --size")
    levels = flight_levels(bundle.manifest, fov, size, overlap)
    _print([asdict(level) for level in levels], ["", *_LEVEL_HEADINGS], jsonl=jsonl)
    say(
        f"For {size[0]} x {size[1]} px across {fov:.0f} degrees, {overlap:g}% overlap and "
        f"an exposure of 1/{1 / EXPOSURE_S:.0f} s. Heights are above the crop.",
        bundle.info.notice,
    )
