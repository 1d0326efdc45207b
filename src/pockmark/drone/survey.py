"""Places a flight's frames, shares out its ground, and scans each piece once."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import shapely

from pockmark.assays import assay_named
from pockmark.drone.camera import Camera
from pockmark.drone.coordinates import Site
from pockmark.drone.features import Features, Tie, tie
from pockmark.drone.flight import UNMATCHED, Flight, Frame, OtherField
from pockmark.drone.ownership import Ground
from pockmark.drone.placing import Pair, Recorded, place
from pockmark.drone.previews import preview_of
from pockmark.errors import PhotoError, ServerError, StoreError, UsageError
from pockmark.pipeline.regions import polygons_in
from pockmark.recording import scan_stored
from pockmark.scanner.engine import Engine
from pockmark.schema.options import Options
from pockmark.schema.pose import STRAIGHT_DOWN_DEG, USUAL_ACCURACY_M, Mounting, Pose, focal_px
from pockmark.store.flights import Survey, save_survey
from pockmark.store.scans import options_key, scan_id, version_key
from pockmark.store.store import Store
from pockmark.system.cores import usable_cores
from pockmark.system.parallel import Progress, ordered_map
from pockmark.telemetry.timeline import with_headings

MAX_FRAMES = 50_000
MAX_TILT_DEG = 20
# Positions as good as this, as from RTK, place a frame that matches no other.
PRECISE_M = 0.1

_LEAST_HEIGHT_M = 0.5


def survey(flight: Flight, engine: Engine, confidence: float | None, progress: Progress) -> None:
    """Stores what it finds. Whatever is still true of an earlier survey is not done again."""
    model = engine.describe()
    if not assay_named(model.assay).has_marks:
        raise UsageError(f"{model.name} scores harvested plots, and cannot map a flight")
    if len(flight.frames) > MAX_FRAMES:
        raise UsageError(f"{flight.name} has over {MAX_FRAMES:,} frames: give each field a flight")
    # A frame that is set aside owns no ground, but is still placed if the alignment hangs on it.
    anchors = {point.capture_id for point in flight.plan.control_points}
    frames = [f for f in flight.every_frame if not f.photo.set_aside or f.id in anchors]
    earlier = set(flight.owners) if flight.may_part else set()
    found = Survey(frames=len(flight.frames), version=version_key(model, confidence))
    usable, sharpness = _look_over(flight, frames, progress("Reading frames", len(frames)))
    if usable:
        found = _place(flight.store, usable, earlier, found, progress("Matching", 4 * len(usable)))
    refusal, scan_ids = _refusal(flight.frames, found), set()
    placed = [frame for frame in flight.frames if frame.camera and not frame.fault]
    if placed and not refusal:
        ground = Ground([f.camera for f in placed if f.camera], [sharpness[f.id] for f in placed])
        scan_ids = _scan_cells(flight.store, engine, confidence, placed, ground, progress)
        refusal = None if flight.owners else _commonest_fault(placed)
    flight.survey = found.model_copy(update={"refusal": refusal})
    flight.every_frame = frames
    placings = {frame.id: frame.placing for frame in frames}
    save_survey(flight.store, flight.name, flight.plan, flight.survey, placings, scan_ids)


def _look_over(
    flight: Flight, frames: list[Frame], advance: Callable[[], None]
) -> tuple[list[tuple[Frame, Pose, tuple[int, int]]], dict[str, float]]:
    """Returns the frames that can be placed, with their poses and sizes; and their sharpness."""
    usable, sharpness = [], {}
    poses = with_headings([_completed(frame.pose, flight.plan.mounting) for frame in frames])

    def look(at: int) -> tuple[tuple[int, int], float] | str:
        if fault := _fault_of(poses[at]):
            return fault
        try:
            preview = preview_of(flight.store, frames[at].file)
        except (PhotoError, StoreError) as error:
            return str(error)
        return preview.size_wh, preview.features.sharpness

    looks = ordered_map(look, range(len(frames)), usable_cores())
    for frame, pose, seen in zip(frames, poses, looks, strict=True):
        advance()
        frame.camera = frame.cell = frame.fault = frame.mm_per_px = None
        if isinstance(seen, str):
            frame.fault = seen
        else:
            usable.append((frame, pose, seen[0]))
            sharpness[frame.id] = seen[1]
    return usable, sharpness


def _completed(pose: Pose, mounting: Mounting) -> Pose:
    """Over a field that lies below the take-off, the recorded height says nothing."""
    is_useless = mounting.height_m and (pose.height_m or 0) < _LEAST_HEIGHT_M
    return (pose.model_copy(update={"height_m": None}) if is_useless else pose).filled_from(
        mounting
    )


def _fault_of(pose: Pose) -> str | None:
    if not pose.has_position:
        return "it has no position"
    if pose.tilt_deg > MAX_TILT_DEG:
        return f"the camera looks more than {MAX_TILT_DEG} degrees from straight down"
    if pose.fov_deg is None:
        return "its field of view is not recorded: give --fov, or fov_deg"
    if pose.height_m is None:
        return "its height above the ground is not recorded: give --height, or height_m"
    return (
        "it was taken on the ground, or below take-off: if so, give --height"
        if pose.height_m < _LEAST_HEIGHT_M
        else None
    )


def _place(
    store: Store,
    usable: list[tuple[Frame, Pose, tuple[int, int]]],
    earlier: set[Frame],
    found: Survey,
    advance: Callable[[], None],
) -> Survey:
    lon_lat = np.array([[pose.longitude, pose.latitude] for _, pose, _ in usable])
    origin = tuple(lon_lat[len(lon_lat) // 2].tolist())
    recorded = [
        _recorded(pose, metres, size_wh)
        for (_, pose, size_wh), metres in zip(usable, Site(origin).to_metres(lon_lat), strict=True)
    ]

    @lru_cache(maxsize=256)
    def features(at: int) -> Features:
        return preview_of(store, usable[at][0].file).features

    def match(pairs: Sequence[Pair]) -> Iterator[Tie | None]:
        for tied in ordered_map(lambda pair: tie(*map(features, pair)), pairs, usable_cores()):
            advance()
            yield tied

    placement = place(recorded, match)
    _check_same_field([frame for frame, _, _ in usable], placement.group.tolist(), earlier)
    largest = np.bincount(placement.group).argmax()
    for at, (frame, _, _) in enumerate(usable):
        frame.camera = placement.cameras[at]
        frame.mm_per_px = round(frame.camera.mm_per_px, 4)
        if placement.group[at] != largest and recorded[at].accuracy_m > PRECISE_M:
            frame.fault = UNMATCHED
    accuracy_m = float(np.median([own.accuracy_m for own in recorded]))
    measured = {"origin": origin, "accuracy_m": accuracy_m, "misfit_m": placement.misfit_m}
    return found.model_copy(update=measured)


def _check_same_field(frames: list[Frame], groups: list[int], earlier: set[Frame]) -> None:
    """New frames that match each other, and none of the earlier ones, are of another field."""
    old = {group for frame, group in zip(frames, groups, strict=True) if frame in earlier}
    new = Counter(group for frame, group in zip(frames, groups, strict=True) if frame.is_new)
    if old and not old & set(new) and max(new.values(), default=0) > 1:
        raise OtherField


def _recorded(pose: Pose, metres: Sequence[float], size_wh: tuple[int, int]) -> Recorded:
    assert pose.fov_deg
    assert pose.height_m
    pitch = STRAIGHT_DOWN_DEG if pose.pitch_deg is None else pose.pitch_deg
    angles = np.radians([pose.yaw_deg or 0, pitch - STRAIGHT_DOWN_DEG, pose.roll_deg or 0])
    camera = Camera((*metres, pose.height_m, *angles), size_wh, focal_px(pose.fov_deg, size_wh[0]))
    return Recorded(camera, pose.accuracy_m or USUAL_ACCURACY_M, pose.yaw_deg is not None)


def _refusal(frames: list[Frame], found: Survey) -> str | None:
    placed = [frame for frame in frames if frame.camera]
    if not placed:
        return _commonest_fault(frames)
    tied = sum(frame.fault is None for frame in placed)
    if 2 * tied > len(placed):
        return None
    return (
        f"only {tied} of {len(placed)} frames could be matched to each other, and positions that "
        f"are good to {found.accuracy_m:g} m would count ground twice: fly with more overlap, "
        "give each field a flight of its own, or use RTK"
    )


def _commonest_fault(frames: list[Frame]) -> str:
    faults = Counter(frame.fault for frame in frames if frame.fault).most_common(1)
    return "no frame can be counted" + (f"; of most, {faults[0][0]}" if faults else "")


def _scan_cells(
    store: Store,
    engine: Engine,
    confidence: float | None,
    placed: list[Frame],
    ground: Ground,
    progress: Progress,
) -> set[str]:
    """Returns the ids of the frames' scans. A refused frame's ground goes to others."""
    digest, kept, scanned = engine.info.digest, {}, dict[int, object]()

    def scan(at: int) -> tuple[str, str | None]:
        options = _options(placed[at], ground.cells[at], confidence)
        result = scan_stored(store, engine, placed[at].photo, options)
        if result.model.digest != digest:
            raise ServerError("the server's model was changed while the flight was being counted")
        fault = None if result.status == "ok" else result.error or "it shows no leaf or root"
        return scan_id(placed[at].id, digest, options_key(options, result.model)), fault

    while due := [at for at, cell in ground.cells.items() if scanned.get(at) is not cell]:
        advance = progress("Counting", len(due))
        for at, (key, fault) in zip(due, ordered_map(scan, due, engine.concurrency), strict=True):
            advance()
            kept[placed[at].id], placed[at].fault, scanned[at] = key, fault, ground.cells[at]
        if failed := {at for at in due if placed[at].fault}:
            ground.take_from(failed)
    for at, cell in ground.cells.items():
        placed[at].cell = cell
    return set(kept.values())


def _options(frame: Frame, cell: shapely.Geometry, confidence: float | None) -> Options:
    camera = frame.camera
    assert camera
    # In short edges, since a lens bends straight ones.
    in_pixels = shapely.transform(cell.segmentize(camera.mm_per_px / 2), camera.to_pixels)
    parts = sorted(polygons_in(in_pixels.simplify(0.2)), key=lambda part: -part.area)[:200]
    outlines = [np.array(part.exterior.coords)[:-1].round(1).tolist() for part in parts]
    return Options(confidence=confidence, mm_per_px=frame.mm_per_px, outlines=outlines)
