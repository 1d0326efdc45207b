"""What there is to say of a flight, for the command and the page alike."""

from collections import Counter

import numpy as np

from pockmark.assays.canopy import damaged_pct
from pockmark.drone.alignment import Alignment
from pockmark.drone.flight import Flight


def facts(flight: Flight) -> list[str]:
    survey, lines = flight.survey, []
    scales = [frame.mm_per_px for frame in flight.frames if frame.mm_per_px]
    at_scale = f" at {np.median(scales):.2g} mm a pixel" if scales else ""
    lines.append(
        f"{len(flight.frames):,} frames{at_scale}, of which {len(flight.owners):,} own ground."
    )
    if survey and survey.misfit_m is not None:
        lines.append(f"Matched points meet within {100 * survey.misfit_m:.1f} cm.")
    if survey and survey.counts is not None:
        counts = ", ".join(f"{count:,} {name}" for name, count in survey.counts.items())
        damaged = damaged_pct(survey.counts)
        share = "" if damaged is None else f"; {damaged:.1f}% damaged"
        lines.append(f"On {survey.area_m2:,.0f} m², each counted once: {counts}{share}.")
        if (alignment := Alignment(flight)).points:
            shift, turn = alignment.shift, alignment.turn
            lines.append(
                f"Aligned by {shift.real:.2f} m east, {shift.imag:.2f} m north, "
                f"{np.angle(turn, deg=True):.1f}° and a scale of {abs(turn):.3f}."
            )
    return lines


def problems(flight: Flight) -> list[str]:
    if (survey := flight.survey) is None:
        return ["This flight has not been counted yet."]
    if survey.refusal:
        return [f"No totals: {survey.refusal}."]
    lines = [f"No plot totals yet: {survey.withheld}."] * bool(survey.withheld)
    if not flight.is_surveyed:
        lines.append("Its frames have changed since it was counted.")
    # Faults of one kind differ only in their figures.
    kinds = Counter(frame.fault.partition(":")[0] for frame in flight.frames if frame.fault)
    for kind, count in kinds.most_common(5):
        first = next(frame for frame in flight.frames if (frame.fault or "").startswith(kind))
        others = f" and {count - 1:,} more are" if count > 1 else " is"
        lines.append(f"{first.path}{others} in no total: {first.fault}.")
    return lines
