"""How high and how fast to fly, for a camera and a bundle."""

from dataclasses import dataclass

from pockmark.errors import UsageError
from pockmark.schema.manifest import Manifest
from pockmark.schema.pose import focal_px

# Ground is not level, and a barometer drifts.
_HEADROOM = 0.9
# A streak blurs as much as a Gaussian of this share of its length.
_SIGMA_OF_STREAK = 12**-0.5
EXPOSURE_S = 1 / 1000


@dataclass(frozen=True)
class Level:
    name: str
    height_m: float  # above the crop
    mm_per_px: float
    line_spacing_m: float
    photo_spacing_m: float
    max_speed_m_s: float  # at `EXPOSURE_S`


def flight_levels(
    manifest: Manifest, fov_deg: float, size_wh: tuple[int, int], overlap_pct: float
) -> list[Level]:
    """The highest that loses no detail, and the highest at which frames are counted at all."""
    scale = manifest.working_scale
    if scale.mm_per_px is None:
        raise UsageError(
            f"{manifest.name} does not know how large its marks are: train it with --mm-per-px"
        )
    # Half of the blur that it bears is left for the lens.
    streak_m = manifest.max_blur_px / 2 / _SIGMA_OF_STREAK * scale.mm_per_px / 1000
    highest = _HEADROOM * scale.max_enlargement
    levels = []
    for name, enlargement in (("full detail", min(1, highest)), ("highest usable", highest)):
        m_per_px = enlargement * scale.mm_per_px / 1000
        across, along = (side * m_per_px * (1 - overlap_pct / 100) for side in size_wh)
        numbers = m_per_px * focal_px(fov_deg, size_wh[0]), 1000 * m_per_px, across, along
        levels.append(Level(name, *(float(f"{n:.3g}") for n in (*numbers, streak_m / EXPOSURE_S))))
    return levels
