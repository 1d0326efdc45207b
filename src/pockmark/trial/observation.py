"""One plot's value, from its sections. With one missing or failed it has none, never a low one."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pockmark.store.figures import Figures
from pockmark.store.stored_result import damaged_pct
from pockmark.trial.sample_sheet import Plot

Status = Literal["complete", "incomplete", "conflict", "missing"]


@dataclass(frozen=True)
class SectionPlan:
    """Which photos make a sample. Without `sections`, whichever there are."""

    sections: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    mm_per_px: float | None = None  # for photos that have no scale of their own


@dataclass(frozen=True, slots=True)
class Photo:
    id: str
    path: str
    trial: str | None
    section: str  # "" for a whole sample
    sha256: str | None
    taken_at: datetime
    figures: Figures | None  # None if the chosen model has not scanned it
    corrected: bool
    accepted: bool
    is_shared: bool  # the same bytes have another name too
    covered_pct: float | None = None  # of a plot that a flight saw, which stands in for a photo

    @property
    def is_good(self) -> bool:
        return self.figures is not None and self.figures["status"] == "ok"


@dataclass
class Observation:
    plot: Plot
    status: Status = "missing"
    problems: list[str] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)  # the sections still to photograph
    photos: list[Photo] = field(default_factory=list)
    rivals: list[str] = field(default_factory=list)  # the ids of those that share a section
    used: list[Photo] = field(default_factory=list)
    traits: dict[str, float] = field(default_factory=dict)  # empty unless complete

    @property
    def is_rendered(self) -> bool:
        """Whether its value rests on a model that learned from rendered photos, unreviewed."""
        return bool(self.traits) and any(
            p.figures and p.figures["rendered"] and not p.accepted for p in self.used
        )


def usual_protocol(assay: str) -> SectionPlan:
    return SectionPlan(("A", "B", "C"), ("D",)) if assay == "holes" else SectionPlan()


def assemble(plot: Plot, photos: list[Photo], protocol: SectionPlan) -> Observation:
    if photos and all(photo.covered_pct is not None for photo in photos):
        return _flown(plot, photos, protocol)
    sample, conflicts = Observation(plot, photos=photos), []
    expected = tuple(plot.sections) or protocol.sections
    by_section: dict[str, list[Photo]] = defaultdict(list, {section: [] for section in expected})
    for photo in photos:
        by_section[photo.section].append(photo)
    if not photos:
        sample.lacking = list(by_section) or [""]
        return sample
    for section, own in sorted(by_section.items()):
        name = f"section {section}" if section else "the photo"
        # A failed photo has no count, so its retake cannot double one.
        rivals = {p.sha256: p for p in own if p.is_good or p.figures is None}
        if expected and section not in (*expected, *protocol.optional):
            if rivals:
                conflicts.append(f"{own[0].path} is of no expected section")
        elif len(rivals) > 1:
            sample.rivals += [photo.id for photo in own]
            conflicts.append(
                f"{name} has {len(rivals)} photos: {', '.join(p.path for p in rivals.values())}"
            )
        elif good := [photo for photo in own if photo.is_good]:
            sample.used.append(max(good, key=lambda photo: (photo.accepted, photo.corrected)))
        elif rivals:
            sample.problems.append(f"{name} has not been scanned by this model")
        else:
            sample.lacking.append(section)
            figures = own[-1].figures if own else None
            sample.problems.append(
                f"{name} failed ({figures['status']})" if figures else f"{name} is missing"
            )
    conflicts += [f"{photo.path} has another name too" for photo in sample.used if photo.is_shared]
    if len(trials := {photo.trial or "(none)" for photo in sample.used}) > 1:
        conflicts.append(f"its photos are filed under {' and '.join(sorted(trials))}")
    if not expected and sample.used[1:] and not sample.used[0].section:
        conflicts.append("it has both a whole photo and sections")
    sample.status = "conflict" if conflicts else "incomplete" if sample.problems else "complete"
    sample.problems = conflicts + sample.problems
    if sample.status == "complete":
        sample.traits = _traits([photo.figures for photo in sample.used if photo.figures], protocol)
        cut = [p.path for p in sample.used if p.figures and p.figures["cut_off"]]
        sample.problems = [
            f"{path} is cut off by its edge, so its count may be low" for path in cut
        ]
    return sample


def _flown(plot: Plot, flights: list[Photo], protocol: SectionPlan) -> Observation:
    whole = [flight for flight in flights if flight.is_good]
    if len(whole) > 1:
        names = " and ".join(flight.path for flight in whole)
        return Observation(plot, "conflict", [f"{names} both count it: choose one with --trial"])
    if whole and (figures := whole[0].figures):
        return Observation(plot, "complete", used=whole, traits=_traits([figures], protocol))
    problems = [f"{f.path} {f.figures['status']}" for f in flights if f.figures]
    return Observation(
        plot, "incomplete" if any(f.covered_pct for f in flights) else "missing", problems
    )


def _traits(sections: list[Figures], protocol: SectionPlan) -> dict[str, float]:
    if (assay := sections[0]["assay"]) == "plot-score":
        chances = Counter[str]()
        for view in sections:
            chances.update(view["probabilities"])
        [(score, chance)] = chances.most_common(1)
        return {"score": int(score), "score_probability": round(chance / len(sections), 3)}
    counts = Counter[str]()
    for section in sections:
        counts.update(section["counts"])
    traits: dict[str, float] = {**counts, "count": counts.total()}
    scales = [section["mm_per_px"] or protocol.mm_per_px or 0 for section in sections]
    # Pixels of photos at different scales differ in size, which counts where it is known.
    areas = [
        s["area_px"] * (scale**2 if all(scales) else 1)
        for s, scale in zip(sections, scales, strict=True)
    ]
    if assay == "canopy" and (damaged := damaged_pct(counts)) is not None:
        traits["damaged_pct"] = damaged
    if not sum(areas):
        return traits
    diseased = sum(
        (s["severity_pct"] or 0) / 100 * area for s, area in zip(sections, areas, strict=True)
    )
    if assay == "lesions":
        traits["severity_pct"] = round(100 * diseased / sum(areas), 3)
    if all(scales) and assay != "canopy":
        traits |= {
            "area_mm2": round(sum(areas), 1),
            "count_per_cm2": round(100 * counts.total() / sum(areas), 4),
        }
        traits |= {"lesion_area_mm2": round(diseased, 2)} if assay == "lesions" else {}
    return traits
