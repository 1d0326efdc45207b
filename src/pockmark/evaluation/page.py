"""The evaluation as one HTML file that needs nothing else."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from pockmark.evaluation.findings import worst
from pockmark.evaluation.judge import Judged
from pockmark.evaluation.matching import RECALLS
from pockmark.evaluation.scores import SCORE_NAMES
from pockmark.inputs.files import read_photo
from pockmark.report.charts import GREY, chart
from pockmark.report.picture import WHITE, Drawing

_TRAITS = {
    "count": "count",
    "severity": "severity, %",
    "eaten": "eaten share, %",
    "damaged": "damaged share, %",
    "score": "score",
}
_PICTURE_PX = 1400


def html_report(found: dict[str, Any], judged: list[Judged]) -> str:
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    charts = {"Measured against true": _scatter(found)}
    if found["sweep"]:
        charts["Precision and recall"] = _curves(found)
        charts["Marks, by threshold"] = _sweep(found, "share", ["precision", "recall", "f1"])
        charts["Error, by threshold"] = _sweep(found, _TRAITS[found["trait"]], ["rmse", "bias"])
    rows = {row["source"]: row for row in found["photos"]}
    return jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        found=found,
        names=SCORE_NAMES,
        charts={title: _inline("svg+xml", svg) for title, svg in charts.items()},
        worst=[(rows[one.photo.name], _inline("jpeg", _picture(one))) for one in worst(judged)],
    )


def _inline(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _scatter(found: dict[str, Any]) -> bytes:
    trait = _TRAITS[found["trait"]]
    pairs = np.array([(row["true"], row["measured"]) for row in found["photos"]], float)
    with chart(f"true {trait}", f"measured {trait}") as drawn:
        drawn.axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
        drawn.axes.scatter(pairs[:, 0], pairs[:, 1], s=22, alpha=0.55, linewidths=0)
    return drawn.svg


def _curves(found: dict[str, Any]) -> bytes:
    with chart("recall", "precision") as drawn:
        curves = found["classes"]
        lines = [drawn.axes.plot(RECALLS, row["precision_by_recall"])[0] for row in curves.values()]
        drawn.axes.set(xlim=(0, 1), ylim=(0, 1.02))
        drawn.axes.legend(lines, list(curves), loc="lower left")
    return drawn.svg


def _sweep(found: dict[str, Any], unit: str, figures: list[str]) -> bytes:
    with chart("confidence; the line is the bundle's", unit) as drawn:
        for name in figures:
            points = np.array([(row["confidence"], row[name]) for row in found["sweep"]], float)
            drawn.axes.plot(*points.T, label=name.upper() if name in ("f1", "rmse") else name)
        drawn.axes.axvline(found["model"]["confidence"], color=GREY, linewidth=1)
        drawn.axes.legend()
    return drawn.svg


def _picture(one: Judged) -> bytes:
    drawing = Drawing(read_photo(one.photo.path), one.result.model.classes, _PICTURE_PX)
    for organ in one.result.organs:
        drawing.organ(np.array(organ.outline))
    for label in one.photo.marks:
        drawing.line(label.outline, WHITE)
    for mark in one.result.marks:
        drawing.mark(np.array(mark.ring), mark.name)
    return drawing.jpeg()
