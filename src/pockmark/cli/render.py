"""`pockmark render`"""

from pathlib import Path
from typing import Annotated, Literal

from pockmark.cli import say
from pockmark.cli.options import between
from pockmark.cli.progress import stages

Kind = Literal["sections", "whole", "tray", "empty", "video", "canopy", "plots", "trial", "flight"]


def render(
    folder: Path,
    /,
    *,
    kind: Kind = "sections",
    count: Annotated[int, between(1, 100_000)] = 3,
    megapixels: Annotated[float | None, between(0.1, 120)] = None,
    distance: Annotated[float, between(0.5, 10)] = 1.0,
    seed: Annotated[int, between(0, 2**31)] = 1,
) -> None:
    """Draw roots, plots or canopies whose damage is known.

    Args:
        folder: A new folder.
        kind: Each section of a lined root, a root without lines, many roots, none, a video of
            roots at a bench, a canopy, two views of a plot, a trial of --count genotypes with its
            sample sheet, or a drone's flight over as many.
        count: Roots, trays or plots.
        megapixels: The default is 24 for roots, and else 3.
        distance: 2 is twice as far.
        seed: The same seed draws the same roots.
    """
    from pockmark.render.kinds import Order

    with stages() as stage:
        made = Order(folder, kind, count, megapixels, distance, seed).write(stage)
    say(made)
