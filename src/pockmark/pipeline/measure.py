"""From merged marks to a result, in the photo's pixels."""

import re
from typing import Any

import numpy as np

from pockmark.pipeline import boxes
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.lesions import Lesion, outline_lesions, severity_level
from pockmark.pipeline.merge import Marks, merge
from pockmark.pipeline.observe import Observation, Refusal, Seen
from pockmark.pipeline.plot import Scored
from pockmark.schema.result import Mark, ModelInfo, Organ, Result, damaged_pct, uncounted

# A printed QR code that says how wide it is.
SCALE_MARKER_TEXT = "pockmark scale {} mm"
_SCALE_MARKER = re.compile(SCALE_MARKER_TEXT.format(r"([1-9]\d{0,3})"))


def conclude(seen: Seen, model: ModelInfo) -> Result:
    """Merges and measures what `observe` saw."""
    if isinstance(seen, Refusal):
        result = uncounted(model, seen.status, seen.reason, seen.size_wh)
    elif isinstance(seen, Scored):
        result = _score(seen, model)
    else:
        result = _count(seen, model)
    if seen.qr is not None:
        markers = {text: found for text in seen.qr if (found := _SCALE_MARKER.fullmatch(text))}
        result["qr"] = sorted(seen.qr.keys() - markers.keys())
        for text, found in markers.items():
            result["mm_per_px"] = round(float(found[1]) / seen.qr[text], 6)
    return result


def _score(seen: Scored, model: ModelInfo) -> Result:
    result = uncounted(model, "ok", None, seen.size_wh)
    chances = dict(zip(model["classes"], np.round(seen.probabilities, 4).tolist(), strict=True))
    score = int(max(chances, key=chances.__getitem__))
    result.update({"counts": {}, "score": score, "probabilities": chances, "views": seen.views})
    result["organs"] = [
        Organ(
            xyxy=organ.xyxy.astype(float).round(1).tolist(),
            area_px=round(organ.area),
            counts={},
            severity_pct=None,
            level=None,
            cut_off=False,
            outline=organ.outline.astype(float).round(1).tolist(),
        )
        for organ in seen.organs
    ]
    return result


def _count(seen: Observation, model: ModelInfo) -> Result:
    marks = merge(seen.detections, seen.tiles)
    lesions: dict[int, Lesion] = {}
    severities: list[float | None] = [None] * len(seen.organs)
    result = uncounted(model, "ok", None, seen.size_wh)
    if model["assay"] == "lesions":
        lesions, diseased_px = outline_lesions(marks, seen.detections, seen.organs)
        counted = np.array(sorted(lesions), int)
        areas_px = [organ.area for organ in seen.organs]
        severities = list(map(_percent, diseased_px, areas_px))
        result["severity_pct"] = overall = _percent(sum(diseased_px), sum(areas_px))
        result["level"] = severity_level(overall)
    else:
        counted = _centred_on_their_organ(marks, seen)

    classes = model["classes"]
    tally = np.zeros((len(seen.organs), len(classes)), int)
    np.add.at(tally, (marks.organ[counted], marks.class_id[counted]), 1)
    result["tiles"] = len(seen.tiles)
    result["counts"] = totals = dict(zip(classes, tally.sum(axis=0).tolist(), strict=True))
    if model["assay"] == "canopy":
        result["damaged_pct"] = damaged_pct(totals)
    result["organs"] = [
        Organ(
            xyxy=_in_photo(organ.xyxy, seen),
            area_px=round(organ.area / seen.scale**2),
            counts=dict(zip(classes, counts, strict=True)),
            severity_pct=severity,
            level=None if severity is None else severity_level(severity),
            cut_off=_leaves_the_frame(organ.outline, seen),
            outline=_in_photo(organ.outline, seen),
        )
        for organ, counts, severity in zip(seen.organs, tally.tolist(), severities, strict=True)
    ]
    result["marks"] = _describe(marks, counted, lesions, classes, seen)
    return result


def _percent(part: float, whole: float) -> float:
    """Never rounded to 0, which would be the level of a healthy leaf."""
    return min(100.0, max(round(100 * part / whole, 3), 0.001 * (part > 0)))


def _centred_on_their_organ(marks: Marks, seen: Observation) -> Array:
    inside = np.zeros(len(marks.organ), bool)
    centres = boxes.centres(marks.xyxy)
    for index, organ in enumerate(seen.organs):
        own = marks.organ == index
        inside[own] = organ.contains(centres[own])
    return np.flatnonzero(inside)


def _leaves_the_frame(outline: Array, seen: Observation) -> bool:
    """Whether more than a tip of the organ meets the photo's edge."""
    if len(outline) <= 4:  # the whole photo, or a region of it
        return False
    far = np.array(seen.size_wh) * seen.scale
    on_edge = ((outline < 4) | (outline > far - 4)).any(axis=1)
    sides = np.hypot(*np.diff(outline, axis=0, append=outline[:1]).T)
    return bool(sides[on_edge & np.roll(on_edge, -1)].sum() > 0.03 * sides.sum())


def _describe(
    marks: Marks, counted: Array, lesions: dict[int, Lesion], classes: list[str], seen: Observation
) -> list[Mark]:
    described: list[Mark] = [
        {"xyxy": xyxy, "class": classes[class_id], "confidence": confidence, "organ": organ}
        for xyxy, class_id, confidence, organ in zip(
            _in_photo(marks.xyxy[counted], seen),
            marks.class_id[counted].tolist(),
            marks.confidence[counted].astype(float).round(4).tolist(),
            marks.organ[counted].tolist(),
            strict=True,
        )
    ]
    if lesions:
        for mark, index in zip(described, counted.tolist(), strict=True):
            mark["area_px"] = round(lesions[index].area_px / seen.scale**2)
            mark["outline"] = _in_photo(lesions[index].outline, seen)
    return described


def _in_photo(coordinates: Array, seen: Observation) -> Any:
    """Points or boxes in working pixels, as lists in the photo's."""
    points = np.clip(coordinates.reshape(-1, 2).astype(float) / seen.scale, 0, seen.size_wh)
    return points.round(1).reshape(coordinates.shape).tolist()
