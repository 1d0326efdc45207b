"""Turns what the networks saw into outlines in the photo's pixels, and has those measured."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from pockmark.assays import assay_named
from pockmark.assays.annotation import Annotation, DrawnMark, Outline
from pockmark.assays.tracing import trace_marks
from pockmark.pipeline import boxes
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.merge import Marks, merge
from pockmark.pipeline.observe import Observation, Refusal, Seen
from pockmark.pipeline.plot import Scored
from pockmark.pipeline.shape import Shape
from pockmark.schema.result import ModelInfo, Result, corners_of

# A printed QR code that says how wide it is.
SCALE_MARKER_TEXT = "pockmark scale {} mm"
_SCALE_MARKER = re.compile(SCALE_MARKER_TEXT.format(r"([1-9]\d{0,3})"))


def conclude(seen: Seen, model: ModelInfo) -> Result:
    """Merges and measures what `observe` saw."""
    assay = assay_named(model.assay)
    if isinstance(seen, Refusal):
        result = assay.unmeasured(model, seen.status, seen.reason, seen.size_wh)
    elif isinstance(seen, Scored):
        result = _score(seen, model)
    else:
        drawn = _annotation(seen, model.classes, outlined=assay.outlines_marks)
        result = assay.measure(drawn, model, seen.size_wh).but(tiles=len(seen.tiles))
    result = result.but(**{key: value for key, value in seen.remarks if value})
    return result if seen.qr is None else result.but(**read_codes(seen.qr))


def read_codes(side_px: Mapping[str, float]) -> dict[str, Any]:
    """Returns a result's `qr`, and its `mm_per_px` if one of the codes is a scale marker."""
    markers = {text: found for text in side_px if (found := _SCALE_MARKER.fullmatch(text))}
    keys: dict[str, Any] = {"qr": sorted(side_px.keys() - markers.keys())}
    for text, found in markers.items():
        keys["mm_per_px"] = round(float(found[1]) / side_px[text], 6)
    return keys


def _score(seen: Scored, model: ModelInfo) -> Result:
    chances = dict(zip(model.classes, np.round(seen.probabilities, 4).tolist(), strict=True))
    drawn = Annotation(
        organs=[Outline(outline=_in_photo(o.outline, 1, seen.size_wh)) for o in seen.organs],
        score=int(max(chances, key=chances.__getitem__)),
    )
    result = assay_named(model.assay).measure(drawn, model, seen.size_wh)
    return result.but(probabilities=chances, views=seen.views)


def _annotation(seen: Observation, classes: list[str], *, outlined: bool) -> Annotation:
    def rings(shape: Shape) -> dict[str, Any]:
        outline, *gaps = (_in_photo(ring, seen.scale, seen.size_wh) for ring in shape.rings)
        return {"outline": outline, "gaps": gaps or None}

    marks = merge(seen.detections, seen.tiles)
    xyxy = _in_photo(marks.xyxy, seen.scale, seen.size_wh)
    if outlined:
        traced = trace_marks(marks, seen.detections, seen.organs)
        shapes = {at: rings(shape) | {"box": xyxy[at]} for at, shape in traced.items()}
    else:
        shapes = {at: {"outline": corners_of(xyxy[at])} for at in _on_their_organ(marks, seen)}
    class_ids, confidences = marks.class_id.tolist(), marks.confidence.astype(float).round(4)
    return Annotation(
        organs=[Outline(**rings(organ)) for organ in seen.organs],
        marks=[
            DrawnMark(name=classes[class_ids[at]], confidence=confidences[at], **shape)
            for at, shape in shapes.items()
        ],
    )


def _on_their_organ(marks: Marks, seen: Observation) -> list[int]:
    """Finds the marks that are centred on the organ whose tiles saw them, and not a neighbour."""
    inside = np.zeros(len(marks.organ), bool)
    centres = boxes.centres(marks.xyxy)
    for index, organ in enumerate(seen.organs):
        own = marks.organ == index
        inside[own] = organ.contains(centres[own])
    return np.flatnonzero(inside).tolist()


def _in_photo(coordinates: Array, scale: float, size_wh: tuple[int, int]) -> Any:
    """Turns points or boxes in working pixels into lists in the photo's."""
    points = np.clip(coordinates.reshape(-1, 2).astype(float) / scale, 0, size_wh)
    return points.round(1).reshape(coordinates.shape).tolist()
