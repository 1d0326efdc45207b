"""Between a frame's pixels and flat ground, in metres east and north of the flight's origin."""

from dataclasses import dataclass

import numpy as np
import shapely

from pockmark.pipeline.interfaces import Array

# The columns of a stance. Angles are radians; yaw is clockwise from north, and tilt is forwards.
EAST, NORTH, HEIGHT, YAW, TILT, ROLL = range(6)

# A ray near the horizon meets the ground nowhere that matters.
_LEAST_DESCENT = 0.05


def _axes(stances: Array) -> Array:
    """Columns: the photo's right, its down, and the line of sight. Rows: east, north and down."""
    (cy, ct, cr), (sy, st, sr) = (
        np.moveaxis(wave(stances[..., YAW:]), -1, 0) for wave in (np.cos, np.sin)
    )
    right = np.stack([cr, -st * sr, -ct * sr], -1)
    back = np.stack([0 * ct, -ct, st], -1)
    sight = np.stack([sr, st * cr, ct * cr], -1)
    level = np.stack([right, back, sight], -1)
    across, along, down = np.moveaxis(level, -2, 0)
    cy, sy = cy[..., None], sy[..., None]
    return np.stack([cy * across + sy * along, cy * along - sy * across, down], -2)


def project(rays: Array, stances: Array, distortion: float) -> Array:
    """`rays` are ... x K x 2: pixels from the centre, over the focal length."""
    straight = rays * (1 + distortion * np.square(rays).sum(-1, keepdims=True))
    axes = _axes(stances)
    world = straight @ np.swapaxes(axes[..., :2], -1, -2) + axes[..., None, :, 2]
    reach = stances[..., None, HEIGHT, None] / np.maximum(world[..., 2:], _LEAST_DESCENT)
    return stances[..., None, :HEIGHT] + world[..., :2] * reach


@dataclass(frozen=True)
class Camera:
    stance: tuple[float, ...]
    size_wh: tuple[int, int]
    focal_px: float
    distortion: float = 0.0

    @property
    def mm_per_px(self) -> float:
        return 1000 * self.stance[HEIGHT] / self.focal_px

    @property
    def centre(self) -> Array:
        return self.to_ground(np.array([self.size_wh]) / 2)[0]

    def to_ground(self, pixels: Array) -> Array:
        rays = (pixels - np.array(self.size_wh) / 2) / self.focal_px
        return project(rays, np.array(self.stance), self.distortion)

    def to_pixels(self, ground: Array) -> Array:
        stance = np.array(self.stance)
        below = np.full((len(ground), 1), stance[HEIGHT])
        seen = np.hstack([ground - stance[:HEIGHT], below]) @ _axes(stance)
        rays = straight = seen[:, :2] / np.maximum(seen[:, 2:], 1e-6)
        for _ in range(8):
            bend = self.distortion * np.square(rays).sum(-1, keepdims=True)
            rays = straight / (1 + np.clip(bend, -0.3, 0.5))
        return rays * self.focal_px + np.array(self.size_wh) / 2

    def footprint(self, inset_share: float = 0) -> shapely.Polygon:
        """The inset is a share of the shorter side."""
        inset = inset_share * min(self.size_wh)
        box = shapely.box(inset, inset, self.size_wh[0] - inset, self.size_wh[1] - inset)
        edge = shapely.get_coordinates(box.segmentize(min(self.size_wh) / 2))
        return shapely.Polygon(self.to_ground(edge)).buffer(0)
