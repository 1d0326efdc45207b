"""QR labels for the plots of the sheet, to print."""

import base64
import io
from typing import Annotated

import numpy as np
import zxingcpp
from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from PIL import Image

from pockmark.assays.conclude import SCALE_MARKER_TEXT
from pockmark.errors import UsageError
from pockmark.schema.names import Name, label_text
from pockmark.web.context import Context, page

router = APIRouter()

_PLOTS_A_PAGE = 120
_MARKER_MM = 40


@router.get("/labels")
def labels(
    context: Context, trial: str | None = None, start: Annotated[int, Query(ge=0)] = 0
) -> HTMLResponse:
    results, _ = context.own_results()
    if results.sheet is None:
        raise UsageError("labels come from a sample sheet: load one on the Trial page")
    trials = results.sheet.trials
    trial = trial if trial is not None and trial in trials else next(iter(trials))
    usual = results.method.sections.every or results.assay.views or ("",)
    printed = []
    for plot in trials[trial][start : start + _PLOTS_A_PAGE]:
        for section in plot.sections.every or usual:
            name = Name.tidy(
                trial=trial, replication=plot.replication, sample=plot.plot, section=section
            )
            printed.append((plot, section, _qr_code(label_text(name))))
    more = start + _PLOTS_A_PAGE if start + _PLOTS_A_PAGE < len(trials[trial]) else None
    marker = _MARKER_MM, _qr_code(SCALE_MARKER_TEXT.format(_MARKER_MM))
    return page(
        "labels.html",
        tab="Bench",
        labels=printed,
        trial=trial,
        trials=list(trials),
        more=more,
        marker=marker,
    )


def _qr_code(text: str) -> str:
    """A pixel a module and no margin, so that the page alone decides its size."""
    code, file = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode), io.BytesIO()
    Image.fromarray(np.array(code.to_image(add_quiet_zones=False))).save(
        file, "PNG", compress_level=1
    )
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
