"""The frames laid side by side, each on the ground that it owns, as tiles of a map."""

from functools import lru_cache

import cv2
import numpy as np
import shapely
import simplejpeg

from pockmark.drone.flight import Flight, Frame
from pockmark.drone.previews import PICTURE_SIDE_PX, preview_of
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array, Views
from pockmark.pipeline.regions import polygons_in
from pockmark.pipeline.shape import Shape, paint_all
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.runtimes.decode import open_photo
from pockmark.store.store import Store

TILE_PX = 512

_NODES = 9  # across a piece; between them, the lens and the perspective are as good as linear


class Backdrop:
    def __init__(self, flight: Flight) -> None:
        self._store = flight.store
        # Where nothing could be counted, users still need to see what was flown.
        self.frames = flight.owners or [frame for frame in flight.frames if frame.camera][:500]
        self._cells = [f.cell or f.camera.footprint(0.01) for f in self.frames if f.camera]
        self._tree = shapely.STRtree(self._cells)
        self.bounds = shapely.total_bounds(self._cells).tolist() if self._cells else None

    def frame_at(self, east: float, north: float) -> Frame | None:
        found = self._tree.query(shapely.Point(east, north), "intersects")
        return self.frames[found.max()] if len(found) else None

    def tile(self, zoom: int, x: int, y: int) -> Array:
        """RGBA. At zoom 0 a pixel is a metre, and y runs south."""
        to_ground = affine.zoom(2.0**-zoom, -(2.0**-zoom)) @ affine.shift(x * TILE_PX, y * TILE_PX)
        square = Shape.of_box(np.array([0, 0, TILE_PX, TILE_PX])).mapped(to_ground)
        rgba = np.zeros((TILE_PX, TILE_PX, 4), np.uint8)
        for at in sorted(self._tree.query(shapely.Polygon(square.outline), "intersects")):
            self._paint(rgba, to_ground, self.frames[at], self._cells[at])
        return rgba

    def _paint(self, rgba: Array, to_ground: Array, frame: Frame, cell: shapely.Geometry) -> None:
        assert frame.camera
        assert frame.file
        inverse = np.linalg.inv(to_ground)
        parts = [Shape(np.array(p.exterior.coords)).mapped(inverse) for p in polygons_in(cell)]
        around = boxes.around(np.vstack([part.outline for part in parts]))
        x0, y0, x1, y1 = np.clip(boxes.whole_pixels(around), 0, TILE_PX).tolist()
        if x0 == x1 or y0 == y1:
            return
        mask = paint_all(
            [part.mapped(affine.shift(-x0, -y0)) for part in parts], (x1 - x0, y1 - y0)
        )
        nodes = np.stack(np.meshgrid(*np.linspace((x0, y0), (x1, y1), _NODES).T), axis=2)
        pixels = frame.camera.to_pixels(affine.apply(to_ground, nodes.reshape(-1, 2)))
        photo_px_per_px = 1000 * affine.step(to_ground) / frame.camera.mm_per_px
        rgb, to_rgb = self._source(frame, pixels, photo_px_per_px)
        coarse = (affine.apply(to_rgb, pixels) - 0.5).reshape(_NODES, _NODES, 2).astype(np.float32)
        to_nodes = affine.shift(0.5, 0.5) @ affine.zoom(
            (_NODES - 1) / (x1 - x0), (_NODES - 1) / (y1 - y0)
        )
        fine = cv2.warpAffine(
            coarse,
            affine.on_indices(to_nodes),
            (x1 - x0, y1 - y0),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        piece = cv2.remap(
            rgb, fine[..., 0], fine[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        np.copyto(
            rgba[y0:y1, x0:x1], cv2.cvtColor(piece, cv2.COLOR_RGB2RGBA), where=mask[..., None] > 0
        )

    def _source(self, frame: Frame, needed: Array, photo_px_per_px: float) -> tuple[Array, Array]:
        """The part of a photo that holds the pixels needed, and the map from the photo to it."""
        assert frame.camera
        assert frame.file
        size_wh = frame.camera.size_wh
        if photo_px_per_px * 1.5 >= max(size_wh) / PICTURE_SIDE_PX:
            small = simplejpeg.decode_jpeg(preview_of(self._store, frame.file).jpeg)
            pixels, to_own = (
                ArrayPixels(small),
                affine.zoom(*np.divide(small.shape[1::-1], size_wh)),
            )
        else:
            pixels, to_own = _opened(self._store, frame.file), np.eye(3)
        shrink = affine.shrink_for(photo_px_per_px * affine.step(to_own))
        box = boxes.grow(
            boxes.around(affine.apply(to_own, np.clip(needed, 0, size_wh))) / shrink, 2
        )
        x0, y0, x1, y1 = boxes.whole_pixels(box).tolist()
        from_part = affine.zoom(shrink) @ affine.shift(x0, y0)
        part = pixels.cut(Views(from_part[None], (x1 - x0, y1 - y0), shrink))[0]
        return part, np.linalg.inv(from_part) @ to_own


@lru_cache(maxsize=6)
def _opened(store: Store, file: str) -> ArrayPixels:
    return open_photo(store.photo(file), 1500)
