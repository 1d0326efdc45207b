"""The colour of a root's skin, before holes and light."""

import numpy as np
from numpy.random import Generator

from pockmark.pipeline.interfaces import Array
from pockmark.render.noise import Noise, ramp, tint

_SKINS = (
    (222, 200, 150),  # cream
    (205, 175, 105),  # yellow
    (185, 145, 100),  # tan
    (140, 105, 65),  # russet
    (200, 130, 85),  # copper
    (195, 120, 115),  # rose
    (155, 70, 70),  # red
    (125, 60, 85),  # purple
    (75, 50, 60),  # dark purple
    (62, 58, 58),  # nearly black
)
_SOILS = ((105, 80, 55), (135, 85, 55), (70, 58, 45), (165, 145, 115), (120, 110, 95))
_CORK = np.array([165, 130, 80])


def skin_colour(rng: Generator) -> Array:
    first, second = rng.choice(_SKINS, 2)
    colour = first + (second - first) * rng.uniform(0, 0.25)
    return np.clip(colour * rng.uniform(0.85, 1.1) + rng.normal(0, 4, 3), 20, 235)


def soil_colour(rng: Generator) -> Array:
    return rng.choice(_SOILS) * rng.uniform(0.75, 1.15)


def paint_skin(rng: Generator, noise: Noise, colour: Array) -> Array:
    """Three float planes. `rng` decides the kind of skin, and `noise` where its features lie."""
    canvas = np.empty((3, *noise.size_wh[::-1]), np.float32)
    canvas[:] = colour[:, None, None]
    grain = noise(rng.uniform(0.5, 1.1), 3)
    patchy = noise(rng.uniform(8, 25), 2)
    other = colour * rng.uniform(0.65, 1.15) + rng.normal(0, [9, 3, 5])
    tint(canvas, other, ramp(noise(rng.uniform(10, 30), 4), -1, 3))
    if rng.random() < 0.45:  # scab and scurf
        scab = noise(rng.uniform(2, 7), 3) + 0.35 * grain + 0.6 * patchy
        crust = _CORK * rng.uniform(0.55, 1.1) + rng.normal(0, 6, 3)
        tint(canvas, crust, ramp(scab, rng.uniform(0.3, 1.8), rng.uniform(0.15, 1)) * 0.85)
    if rng.random() < 0.35:  # skinned in harvest
        skinned = noise(rng.uniform(5, 12), 4, stretch=rng.uniform(0.6, 2))
        flesh = colour * rng.uniform(0.4, 1) + np.array([70, 55, 30]) * rng.uniform(0, 1)
        tint(canvas, flesh, ramp(skinned, rng.uniform(1.6, 2.4), 0.08) * 0.85)
    if rng.random() < 0.3:  # russet netting
        net = ramp(-abs(noise(rng.uniform(0.6, 1.3))), -0.3, 0.3)
        tint(canvas, colour * rng.choice([0.65, 1.25]), net * np.float32(rng.uniform(0.3, 0.7)))
    if rng.random() < 0.6:  # freckles
        freckles = ramp(noise(rng.uniform(0.5, 1.2)) + 0.3 * patchy, rng.uniform(1.1, 2.1), 0.8)
        tint(canvas, colour * rng.uniform(0.4, 0.75), freckles * np.float32(rng.uniform(0.5, 1)))
    if rng.random() < 0.75:  # soil
        dirt = noise(rng.uniform(3, 14), 4) + 0.5 * grain - 0.5 * patchy
        cover = ramp(dirt, rng.uniform(0, 2), rng.uniform(0.6, 2.5))
        tint(canvas, soil_colour(rng), cover * np.float32(rng.uniform(0.4, 0.9)))
    wrinkles = noise(rng.uniform(3, 8), 2, stretch=rng.uniform(0.12, 0.3))
    canvas *= 1 + rng.uniform(0.01, 0.07) * grain + rng.uniform(0, 0.035) * wrinkles
    return canvas
