"""How a root's skin and holes are drawn. A recipe swaps in real skin, or other holes."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from pockmark.pipeline.interfaces import Array
from pockmark.render.noise import Noise
from pockmark.render.skin import paint_skin
from pockmark.render.spots import Spot, paint_hole


def _like_the_others(rng: Generator, usual_mm: float) -> float:
    return usual_mm * rng.uniform(0.75, 1.3)


@dataclass(frozen=True)
class Looks:
    paint_skin: Callable[[Generator, Noise, Array], Array] = paint_skin
    paint_hole: Callable[[Spot, Generator, bool], None] = paint_hole
    hole_radius_mm: Callable[[Generator, float], float] = _like_the_others
    decoy_share: float = 1  # of the usual number of drawn eyes, lenticels and crumbs


DRAWN = Looks()
