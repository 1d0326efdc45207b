"""Charts as SVG, in one style."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

GREEN, ORANGE, GREY = "#2f7d4f", "#c9622a", "#8a938c"

_STYLE: Any = {
    "axes.edgecolor": GREY,
    "axes.prop_cycle": cycler(color=[GREEN, ORANGE, "#3b6fb6", "#8d55b5", "#b59a1f"]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "text.parse_math": False,  # a name with `$` in it stays text
}
_SETTINGS = Lock()  # they are global


@dataclass
class Chart:
    axes: Axes
    svg: bytes = b""  # once its block has ended


@contextmanager
def chart(
    x_label: str, y_label: str = "", size_in: tuple[float, float] = (4.8, 3.8)
) -> Iterator[Chart]:
    with _SETTINGS, matplotlib.rc_context(_STYLE):
        figure, file = Figure(size_in, layout="constrained"), io.BytesIO()
        drawn = Chart(figure.add_subplot(xlabel=x_label, ylabel=y_label))
        yield drawn
        figure.savefig(
            file, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
        drawn.svg = file.getvalue()
