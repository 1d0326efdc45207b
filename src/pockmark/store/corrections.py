"""What people made of a photo. Every revision is kept, beside the models' results."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

import numpy as np
import sqlalchemy as sa
from pydantic import Field

from pockmark.assays.lesions import severity_level
from pockmark.errors import Outdated, UsageError
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape, paint_all
from pockmark.schema.manifest import Strict
from pockmark.store.figures import figures_of
from pockmark.store.store import Store, in_utc
from pockmark.store.stored_result import Mark, ModelInfo, Organ, Result, damaged_pct, uncounted
from pockmark.store.tables import captures, corrections, results

MAX_MARKS, MAX_ORGANS, MAX_CORNERS = 20_000, 200, 5_000

_AREA_GRID_PX = 4096

_Place = Annotated[float, Field(ge=-1e6, le=1e6)]
_Outline = Annotated[list[tuple[_Place, _Place]], Field(min_length=3, max_length=MAX_CORNERS)]


class DrawnMark(Strict):
    name: str
    outline: _Outline  # of a box, its corners
    confidence: float = Field(default=1, ge=0, le=1)


class Correction(Strict):
    based_on: int  # the revision that was edited; 0 is a model's result, or nothing
    accepted: bool
    organs: list[_Outline] = Field(max_length=MAX_ORGANS)
    marks: list[DrawnMark] = Field(max_length=MAX_MARKS)
    score: int | None = Field(default=None, ge=1, le=9)


@dataclass(frozen=True)
class Current:
    """A photo as it stands: its latest correction, or else a model's result."""

    result: Result | None
    revision: int
    accepted: bool
    counts: bool  # False for work from scratch that is not yet accepted


def current(store: Store, capture_id: str, digest: str | None = None) -> Current:
    """Of several results: the given model's, or else the latest."""
    with store.database.reading() as connection:
        return _current(connection, capture_id, digest)


def _current(connection: sa.Connection, capture_id: str, digest: str | None) -> Current:
    capture = connection.execute(sa.select(captures).filter_by(id=capture_id)).one_or_none()
    if capture is None:
        raise UsageError("no such photo")
    if capture.revision:
        own = {"capture_id": capture_id, "revision": capture.revision}
        row = connection.execute(sa.select(corrections).filter_by(**own)).one()
        return Current(json.loads(row.result), row.revision, capture.accepted, bool(row.figures))
    result = latest_result(connection, capture_id, digest)
    return Current(result, 0, False, bool(result and result["status"] == "ok"))


def latest_result(connection: sa.Connection, capture_id: str, digest: str | None) -> Result | None:
    latest = sa.select(results.c.result).filter_by(capture_id=capture_id)
    order = ((results.c.digest == (digest or "")).desc(), results.c.scanned_at.desc())
    return json.loads(connection.scalar(latest.order_by(*order).limit(1)) or "null")


def save(
    store: Store,
    capture_id: str,
    correction: Correction,
    blank: ModelInfo,
    size_wh: tuple[int, int],
) -> Current:
    """`blank` gives the assay and the classes of a photo that no model has scanned."""
    with store.database.writing() as connection:
        before = _current(connection, capture_id, blank["digest"])
        if before.revision != correction.based_on:
            raise Outdated("someone else has corrected this photo since you opened it")
        start = before.result or uncounted(blank, "ok", None)
        result, revision = corrected(start, correction, size_wh), before.revision + 1
        # Half-done work from scratch would read as a low count.
        counts = correction.accepted or before.counts
        framing = connection.scalar(sa.select(captures.c.options).filter_by(id=capture_id))
        figures = figures_of(result, json.loads(framing or "{}").get("mm_per_px"))
        row = {
            "capture_id": capture_id,
            "revision": revision,
            "saved_at": in_utc(datetime.now(UTC)),
        }
        row |= {"result": json.dumps(result), "figures": json.dumps(figures) if counts else None}
        connection.execute(corrections.insert(), row)
        state = {"revision": revision, "accepted": correction.accepted}
        connection.execute(captures.update().filter_by(id=capture_id).values(state))
    return Current(result, revision, correction.accepted, counts)


def corrected(start: Result, correction: Correction, size_wh: tuple[int, int]) -> Result:
    """Measured as a scan would. Without an outline, the whole photo is the organ."""
    model = start["model"]
    assay, classes = model["assay"], model["classes"]
    if unknown := {mark.name for mark in correction.marks} - set(classes):
        raise UsageError(f"unknown class {unknown.pop()!r}: the classes are {', '.join(classes)}")
    if correction.accepted and assay == "lesions" and not correction.organs:
        raise UsageError("outline the leaf first: severity is a share of its area")
    result = uncounted(model, "ok", None, size_wh)
    if "mm_per_px" in start:
        result["mm_per_px"] = start["mm_per_px"]
    frame = Shape.of_box(np.array([0, 0, *size_wh]))
    organs = [_shape(outline, size_wh) for outline in correction.organs] or [frame]
    shapes = [_shape(mark.outline, size_wh) for mark in correction.marks]
    centres = np.array([boxes.centres(shape.xyxy) for shape in shapes]).reshape(-1, 2)
    owners = _owners(centres, organs)
    result["marks"] = [
        _mark(drawn, shape, int(owner), outlined=assay == "lesions")
        for drawn, shape, owner in zip(correction.marks, shapes, owners, strict=True)
    ]
    for index, organ in enumerate(organs):
        own = np.flatnonzero(owners == index)
        names = [correction.marks[at].name for at in own]
        severity = _severity([shapes[at] for at in own], organ) if assay == "lesions" else None
        result["organs"].append(
            Organ(
                xyxy=organ.xyxy.tolist(),
                area_px=round(organ.area),
                counts={} if assay == "plot-score" else {n: names.count(n) for n in classes},
                severity_pct=severity,
                level=None if severity is None else severity_level(severity),
                cut_off=False,
                outline=organ.outline.tolist(),
            )
        )
    return _totalled(result, correction)


def is_whole_photo(organ: Mapping[str, Any], result: Mapping[str, Any]) -> bool:
    whole = [0, 0, result["width"], result["height"]]
    return len(organ["outline"]) == 4 and np.allclose(organ["xyxy"], whole, atol=1)


def _shape(outline: list[tuple[float, float]], size_wh: tuple[int, int]) -> Shape:
    shape = Shape(np.clip(np.array(outline, float), 0, size_wh).round(1))
    if min(shape.xyxy[2:] - shape.xyxy[:2]) <= 0:
        raise UsageError("an outline or a mark lies outside the photo, or has no area")
    return shape


def _owners(centres: Array, organs: list[Shape]) -> Array:
    """A mark that a person drew counts, even beside an outline: it goes to the nearest organ."""
    middles = np.array([boxes.centres(organ.xyxy) for organ in organs])
    owners = np.linalg.norm(centres[:, None] - middles, axis=2).argmin(axis=1)
    for index, organ in enumerate(organs):
        owners[organ.contains(centres)] = index
    return owners


def _mark(drawn: DrawnMark, shape: Shape, organ: int, *, outlined: bool) -> Mark:
    mark: Mark = {
        "xyxy": shape.xyxy.tolist(),
        "class": drawn.name,
        "confidence": drawn.confidence,
        "organ": organ,
    }
    if outlined:
        mark.update({"area_px": round(shape.area), "outline": shape.outline.tolist()})
    return mark


def _severity(lesions: list[Shape], leaf: Shape) -> float:
    """Where outlines overlap, their area counts once."""
    drawn_px = sum(lesion.area for lesion in lesions)
    if not drawn_px:
        return 0.0
    around = boxes.around(np.vstack([lesion.outline for lesion in lesions]))
    zoom = min(4, _AREA_GRID_PX / max(around[2:] - around[:2]))
    to_grid = affine.zoom(zoom) @ affine.shift(*-around[:2])
    width, height = np.ceil((around[2:] - around[:2]) * zoom).astype(int).tolist()
    covered_px = np.count_nonzero(paint_all([s.mapped(to_grid) for s in lesions], (width, height)))
    share = min(drawn_px, covered_px / zoom**2) / max(leaf.area, 1)
    return min(100.0, max(round(100 * share, 3), 0.001))


def _totalled(result: Result, correction: Correction) -> Result:
    model, organs = result["model"], result["organs"]
    counts = {name: sum(organ["counts"][name] for organ in organs) for name in organs[0]["counts"]}
    result["counts"] = counts
    extra: dict[str, Any] = {}
    if model["assay"] == "lesions":
        areas = [max(organ["area_px"], 1) for organ in organs]
        severity = round(
            float(np.average([o["severity_pct"] or 0 for o in organs], weights=areas)), 3
        )
        extra = {"severity_pct": severity, "level": severity_level(severity)}
    elif model["assay"] == "canopy":
        extra = {"damaged_pct": damaged_pct(counts)}
    elif model["assay"] == "plot-score":
        if correction.score is None:
            raise UsageError("choose the plot's score")
        extra = {
            "score": correction.score,
            "probabilities": {str(correction.score): 1.0},
            "views": 1,
        }
    result.update(extra)  # type: ignore[typeddict-item]
    return result
