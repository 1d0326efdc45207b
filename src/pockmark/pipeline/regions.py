"""Cuts organs down to the region and the outlines that a request asks for."""

from typing import Any

import numpy as np
import shapely

from pockmark.pipeline.shape import Shape
from pockmark.schema.options import Options


def polygons_in(geometry: Any) -> list[shapely.Polygon]:
    """Without the lines and points that are left where two shapes only touch."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return [part for part in parts if isinstance(part, shapely.Polygon) and part.area > 0]


def parts_within(
    organs: list[Shape], options: Options, scale: float, context_px: float
) -> tuple[list[Shape], list[Shape]]:
    """Each part that counts, and the same with the surroundings that the detector needs.

    A region hides what is beyond it. An outline only says whose a mark is, so one that lies across
    it must still be seen whole. `scale` takes the options' pixels to the organs'.
    """
    wholes = [_geometry(organ) for organ in organs]
    if options.region:
        wholes = list(shapely.intersection(wholes, shapely.box(*np.array(options.region) * scale)))
    outlined = shapely.union_all(
        [_geometry(Shape(np.array(o) * scale)) for o in options.outlines or []]
    )
    counted, shown = [], []
    for whole in wholes:
        for part in polygons_in(whole & outlined if options.outlines else whole):
            if part.area >= 1:
                around = polygons_in(part.buffer(context_px, quad_segs=2) & whole)
                seen = max(around, key=lambda piece: (piece & part).area)
                counted.append(_shape(part))
                shown.append(_shape(seen if options.outlines else part))
    return counted, shown


def _geometry(shape: Shape) -> Any:
    whole = shapely.make_valid(shapely.Polygon(shape.outline, shape.gaps))
    return shapely.MultiPolygon(polygons_in(whole))


def _shape(polygon: shapely.Polygon) -> Shape:
    outline, *gaps = (np.array(ring.coords)[:-1] for ring in (polygon.exterior, *polygon.interiors))
    return Shape(outline, tuple(gaps))
