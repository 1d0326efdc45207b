"""What a device must provide: cutting pixels and running a network. The rest is shared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from pockmark.schema.manifest import Role

Array: TypeAlias = NDArray[Any]

# uint8 RGB images, N x H x W x 3, held in whichever array type the device uses.
Batch: TypeAlias = Any

# Masks and mask prototypes have one cell for this many pixels, each way.
MASK_STRIDE = 4
# So has the map of chances that a -map network gives.
MAP_STRIDE = 2


@dataclass(frozen=True)
class Views:
    """Rectangles to sample bilinearly from a photo. What lies outside the photo is black."""

    to_photo: Array  # N x 3 x 3, affine, from a view's pixels to the upright photo's
    size_wh: tuple[int, int]
    shrink: int  # sample the photo as averaged down by this power of two, against aliasing
    keep: Array | None = None  # N masks at MASK_STRIDE; pixels under a 0 are blacked out


class Pixels(Protocol):
    @property
    def size_wh(self) -> tuple[int, int]:
        """The size of the upright photo."""

    def cut(self, views: Views) -> Batch:
        """The views, left on the device for a network."""

    def read(self, views: Views) -> Array:
        """The views, in host memory."""

    def reduced(self, shrink: int) -> Array:
        """The whole photo averaged down, in host memory, turned as it was stored."""


# Gives `detections`, N x K x (x0, y0, x1, y1, confidence, class, mask coefficients...), the most
# confident first, and from a -seg network also `prototypes`, N x coefficients x H/4 x W/4.
# Mask R-CNN has no prototypes: its rows end in a square of chances that spans the box.
# A -map network gives only `chances`, N x classes x H/2 x W/2.
# A plot's scorer gives `probabilities`, N x scores.
Network: TypeAlias = Callable[[Batch], dict[str, Array]]


@dataclass(frozen=True)
class Networks:
    by_role: Mapping[Role, Network]
    chunk: int = 16  # tiles cut and held at a time

    def __getitem__(self, role: Role) -> Network:
        return self.by_role[role]
