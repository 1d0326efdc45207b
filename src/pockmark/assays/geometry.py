"""Arithmetic on outlines, with shapely."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.regions import polygons_in

# An outline this near the photo's edge, as a share of the organ's size, lies on it.
_EDGE_SHARE = 0.007
_TIP_SHARE = 0.03  # of an outline's length


def polygon_of(outline: Any, gaps: Any = None) -> Any:
    """Makes a valid polygon, even of an outline that crosses itself."""
    polygon = shapely.polygons(
        outline, [shapely.linearrings(gap) for gap in gaps] if gaps else None
    )
    if polygon.is_valid:
        return polygon
    return shapely.make_valid(polygon, method="structure", keep_collapsed=False)


def without_overlap(polygons: Sequence[Any]) -> list[Any]:
    """Gives what several polygons share to the first of them."""
    regions = list(polygons)
    for one, other in shapely.STRtree(polygons).query(polygons, "intersects").T.tolist():
        if other < one:
            regions[one] = regions[one] - polygons[other]
    return regions


def resized(polygon: Any, area: float) -> list[Array]:
    """Moves a polygon's edge in or out until it has this area. Returns its outline and gaps."""
    moved = polygon.buffer((area - polygon.area) / polygon.length, join_style="mitre")
    largest = max(polygons_in(moved) or polygons_in(polygon), key=shapely.area)
    # Corners gain or lose a little more than edges, which scaling makes up for.
    centre, zoom = shapely.get_coordinates(largest.centroid), math.sqrt(area / largest.area)
    rings = (shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(largest))
    return [centre + zoom * (ring - centre) for ring in rings]


def is_cut_off(outline: Any, size_wh: tuple[int, int]) -> bool:
    """Tells whether more than a tip of an organ meets the photo's edge."""
    if len(outline) <= 4:  # the whole photo, or a region of it
        return False
    points = np.array(outline)
    on_edge = _on_edges(points, size_wh).any(axis=1)
    sides = np.hypot(*np.diff(points, axis=0, append=points[:1]).T)
    return bool(sides[on_edge & np.roll(on_edge, -1)].sum() > _TIP_SHARE * sides.sum())


def is_cut_at_its_widest(outline: Any, size_wh: tuple[int, int]) -> bool:
    """Tells whether an organ has not narrowed at the photo's edge, so half may lie beyond."""
    points = np.array(outline)
    for edge, on_edge in enumerate(_on_edges(points, size_wh).T):
        along = points[:, 1 - edge % 2]
        if on_edge.any() and np.ptp(along[on_edge]) > 0.97 * np.ptp(along):
            return True
    return False


def _on_edges(points: Array, size_wh: tuple[int, int]) -> Array:
    """Tells for each point whether it is on the left, top, right and bottom edge."""
    margin = _EDGE_SHARE * math.sqrt(shapely.polygons(points).area)
    return np.hstack([points <= margin, points >= np.array(size_wh) - margin])
