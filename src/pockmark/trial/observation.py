"""One plot's value, or why it has none. With a section missing or failed, it is never a low one."""

import datetime as dt
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from pockmark.assays import Assay
from pockmark.assays.figures import Figures, Part
from pockmark.assays.sections import SectionPlan
from pockmark.store.flights import FlownPlot
from pockmark.store.records import Standing
from pockmark.trial.sample_sheet import Plot

Status = Literal["complete", "incomplete", "conflict", "missing"]


@dataclass(frozen=True)
class Method:
    """How photos are made into a plot's value."""

    assay: Assay
    sections: SectionPlan
    mm_per_px: float | None = None  # for photos that have no scale of their own


@dataclass
class Observation:
    """A plot on a date, from its photos or from a flight."""

    plot: Plot
    status: Status = "missing"
    problems: list[str] = field(default_factory=list)
    traits: dict[str, float] = field(default_factory=dict)  # empty unless complete
    date: dt.date | None = None  # a flight's; a file's own times do not date a plot
    taken_at: dt.datetime | None = None  # of the last photo in its value
    is_rendered: bool = False  # its value rests on a model of rendered photos, unreviewed
    classes: list[str] = field(default_factory=list)  # that its marks may have
    origin: str = "its photos"
    photos: list[Standing] = field(default_factory=list)
    used: list[Standing] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)  # the sections still to photograph
    in_conflict: set[str] = field(default_factory=set)  # photos, of which all but one must go


def observe(
    plot: Plot, photos: list[Standing], flights: list[FlownPlot], method: Method
) -> Observation:
    """Returns the one observation that a plot has. Two that are complete are a conflict."""
    found = [_from_flight(plot, flown, method.assay) for flown in flights]
    if photos or not flights:
        found.insert(0, from_photos(plot, photos, method))
    first, complete = found[0], [own for own in found if own.status == "complete"]
    if len(found) == 1 or first.status == "conflict":
        return first
    if len(complete) == 1:
        complete[0].photos = photos
        return complete[0]
    if complete:
        both = " and ".join(own.origin for own in complete)
        problem = f"{both} both count it: choose one with --trial"
        return Observation(plot, "conflict", [problem], photos=photos)
    status: Status = "missing" if all(own.status == "missing" for own in found) else "incomplete"
    problems = [problem for own in found for problem in own.problems]
    return Observation(plot, status, problems, photos=photos, lacking=first.lacking)


def _from_flight(plot: Plot, flown: FlownPlot, assay: Assay) -> Observation:
    seen = Observation(plot, date=flown.date, origin=f"the flight {flown.flight}")
    if flown.problem:
        seen.status = "incomplete" if flown.covered_pct else "missing"
        seen.problems.append(f"{seen.origin} {flown.problem}")
    else:
        seen.status, seen.taken_at, seen.is_rendered = "complete", flown.taken_at, flown.rendered
        seen.classes = [name for own in flown.counts for name in own]
        seen.traits = assay.combine([Part(Figures(assay.name, "ok", own)) for own in flown.counts])
    return seen


def from_photos(plot: Plot, photos: list[Standing], method: Method) -> Observation:
    """Decides which photo stands for each section, what is in conflict, and the plot's value."""
    seen, conflicts = Observation(plot, photos=photos), []
    expected = plot.sections.required or method.sections.required
    allowed = (*expected, *plot.sections.optional, *method.sections.optional)
    by_section: dict[str, list[Standing]] = defaultdict(list, {name: [] for name in expected})
    for standing in photos:
        by_section[standing.photo.section or ""].append(standing)
    if not photos:
        seen.lacking = list(by_section) or [""]
        return seen
    for section, own in sorted(by_section.items()):
        name = f"section {section}" if section else "the photo"
        # A failed photo has no count, so its retake cannot double one.
        candidates = [standing for standing in own if standing.failure is None]
        rivals = {standing.photo.sha256: standing.photo.path for standing in candidates}
        if expected and section not in allowed:
            if rivals:
                conflicts.append(f"{own[0].photo.path} is of no expected section")
        elif len(rivals) > 1:
            seen.in_conflict |= {standing.photo.id for standing in candidates}
            conflicts.append(f"{name} has {len(rivals)} photos: {', '.join(rivals.values())}")
        elif good := [standing for standing in candidates if standing.figures]:
            seen.used.append(max(good, key=lambda s: (s.accepted, bool(s.counted_review))))
        elif rivals:
            seen.problems.append(f"{name} has not been scanned by this model")
        else:
            seen.lacking.append(section)
            seen.problems.append(f"{name} {_what_failed(own)}")
    conflicts += _conflicts_between_sections(seen, has_plan=bool(expected))
    seen.status = "conflict" if conflicts else "incomplete" if seen.problems else "complete"
    seen.problems = conflicts + seen.problems
    if seen.status == "complete":
        _combine(seen, method)
    return seen


def _what_failed(photos: list[Standing]) -> str:
    if not photos:
        return "is missing"
    if photos[-1].failure == "cut off":
        return "is cut off by the frame: take it again, or vouch for it"
    return f"failed ({photos[-1].failure})"


def _conflicts_between_sections(seen: Observation, *, has_plan: bool) -> list[str]:
    used = [standing.photo for standing in seen.used]
    shared = [photo for photo in used if photo.has_other_name]
    conflicts = [f"{photo.path} has another name too" for photo in shared]
    hashes = {photo.sha256 for photo in shared}
    seen.in_conflict |= {own.photo.id for own in seen.photos if own.photo.sha256 in hashes}
    if len(trials := {photo.trial or "(none)" for photo in used}) > 1:
        conflicts.append(f"its photos are filed under {' and '.join(sorted(trials))}")
    if not has_plan and len(used) > 1 and not used[0].section:
        conflicts.append("it has both a whole photo and sections")
    return conflicts


def _combine(seen: Observation, method: Method) -> None:
    parts = []
    for standing in seen.used:
        figures, photo, review = standing.figures, standing.photo, standing.counted_review
        assert figures
        seen.classes += figures.counts
        if figures.cut:
            seen.problems.append(f"{photo.path} is cut off by its edge, so its count may be low")
        parts.append(
            Part(
                figures,
                standing.mm_per_px or method.mm_per_px,
                is_corrected=bool(review and review.is_changed),
                is_whole=photo.vouched or not figures.cut,
            )
        )
        seen.is_rendered |= figures.rendered and not standing.accepted
    if method.assay.views and not any(part.is_corrected for part in parts):
        scanned_with = [max(len(own.scan.joined), 1) for own in seen.used if own.scan]
        if any(views < len(parts) for views in scanned_with):
            seen.problems.append("its views were scored apart: a rescan scores them together")
    seen.traits = method.assay.combine(parts)
    seen.taken_at = max((standing.photo.taken_at for standing in seen.used), default=None)
