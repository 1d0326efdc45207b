"""Gives each piece of ground to one frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
import shapely.affinity

from pockmark.drone.camera import Camera
from pockmark.pipeline.regions import polygons_in

# A mark that is centred this near a frame's edge may be cut by it.
_INSET = 0.04
# Fewer owners mean fewer photos to decode and fewer seams. Each other frame's centre lies in this
# much of some owner.
_REACH = 0.85
_BLURRED = 0.6  # of the flight's median sharpness
# Along the flight's rim, less than this share of a frame is not worth decoding it for.
_LEAST_SHARE = 0.04
# In floating point, edges that nearly coincide can turn a shape inside out. On a grid they cannot.
_GRID_M = 2**-13


class Ground:
    """`cells` has the ground of each frame that owns any, by its place in `cameras`."""

    def __init__(self, cameras: Sequence[Camera], sharpness: Sequence[float]) -> None:
        self._prints = shapely.set_precision([c.footprint(_INSET) for c in cameras], _GRID_M)
        self._centres = shapely.points([camera.centre for camera in cameras])
        self._tree = shapely.STRtree(self._prints)
        is_blurred = np.array(sharpness) < _BLURRED * np.median(sharpness)
        self._order = np.argsort(is_blurred, kind="stable").tolist()
        self.cells: dict[int, Any] = self._nearest(self._spaced())
        self._fill([*self.cells, *self._order])

    def take_from(self, failed: set[int]) -> None:
        """Their ground goes to other frames, and no other cell shrinks."""
        self._order = [index for index in self._order if index not in failed]
        self.cells = {index: cell for index, cell in self.cells.items() if index not in failed}
        self._fill(sorted(self._order, key=self.cells.__contains__))

    def _spaced(self) -> list[int]:
        tree, owners = shapely.STRtree(self._centres), []
        is_near = np.zeros(len(self._centres), bool)
        for index in self._order:
            if not is_near[index]:
                owners.append(index)
                centre = self._centres[index]
                core = shapely.affinity.scale(self._prints[index], _REACH, _REACH, origin=centre)
                is_near[tree.query(core, "contains")] = True
        return owners

    def _nearest(self, owners: list[int]) -> dict[int, Any]:
        """Ground goes to the owner that looks most squarely down on it."""
        if len(owners) == 1:
            return {owners[0]: self._prints[owners[0]]}
        whole = shapely.box(*shapely.total_bounds(self._prints))
        sites = shapely.multipoints(self._centres[owners])
        regions = shapely.voronoi_polygons(sites, extend_to=whole, ordered=True).geoms
        cells = shapely.intersection(list(regions), self._prints[owners], grid_size=_GRID_M)
        return {at: _joined(polygons_in(cell)) for at, cell in zip(owners, cells, strict=True)}

    def _fill(self, order: list[int]) -> None:
        """Large pieces first, so that a gap is not shared out in slivers."""
        left = dict.fromkeys(order, 1.0)
        for least in (0.4, 0.15, 0):
            for index in [index for index, share in left.items() if share > least]:
                footprint = self._prints[index]
                taken = [self.cells[at] for at in self._tree.query(footprint) if at in self.cells]
                free = polygons_in(footprint.difference(_joined(taken), grid_size=_GRID_M))
                free = [piece for piece in free if not _is_a_sliver(piece, footprint)]
                left[index] = sum(piece.area for piece in free) / footprint.area
                is_owner = index in self.cells
                if is_owner or left[index] > least:
                    self._give(index, [p for p in free if is_owner or _is_worth(p, footprint)])

    def _give(self, index: int, pieces: list[Any]) -> None:
        if pieces:
            self.cells[index] = _joined([self.cells.get(index), *pieces])


def _joined(pieces: list[Any]) -> Any:
    return shapely.union_all(pieces, grid_size=_GRID_M)


def _is_a_sliver(piece: Any, footprint: Any) -> bool:
    """A pixel or so wide, which no scan could make anything of."""
    return bool(piece.area / piece.length < 2e-3 * footprint.area / footprint.length)


def _is_worth(piece: Any, footprint: Any) -> bool:
    is_a_hole = piece.distance(footprint.boundary) > 2 * _GRID_M
    return bool(is_a_hole or piece.area > _LEAST_SHARE * footprint.area)
