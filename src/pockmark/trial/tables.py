"""A trial's plots and a store's photos, as rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pockmark.errors import UsageError
from pockmark.inputs.sheet import heading_key
from pockmark.report.sheets import figure_cells, figure_headings
from pockmark.schema import result as typed
from pockmark.schema.names import name_key
from pockmark.store.catalogue import list_results
from pockmark.store.stored_result import ModelInfo
from pockmark.trial.observation import Observation
from pockmark.trial.results import TrialResults
from pockmark.trial.versions import Version

RENDERED = "from a model that learned on rendered photos; not reviewed"

_TRAITS = {
    "holes": ["count", "count_per_cm2", "area_mm2"],
    "lesions": ["severity_pct", "count", "count_per_cm2", "area_mm2", "lesion_area_mm2"],
    "canopy": ["damaged_pct", "count"],
    "plot-score": ["score", "score_probability"],
}
_OTHER_NAMES = {
    "total": "count",
    "severity": "severity_pct",
    "damaged": "damaged_pct",
    "density": "count_per_cm2",
}


@dataclass
class Selection:
    """Some trials of a ledger, each with its one model."""

    ledger: TrialResults
    versions: dict[str, Version | None]
    blank: ModelInfo

    @classmethod
    def of(cls, ledger: TrialResults, trial: str | None, blank: ModelInfo) -> "Selection":
        trials = [t for t in ledger.trials if trial is None or name_key(t) == name_key(trial)]
        if trial and ledger.layout and ledger.trials == [""] and ledger.is_filed_under(trial):
            ledger, trials = replace(ledger, only_filed_under=trial), [""]
        if trial is not None and not trials:
            known = ", ".join(filter(None, ledger.trials)) or "none"
            raise UsageError(f"there is no trial {trial!r}: the trials are {known}")
        versions = {name: ledger.version_for(name) for name in trials}
        assay = next((v.info["assay"] for v in versions.values() if v), ledger.assay)
        return cls(replace(ledger, assay=assay), versions, blank)

    def __post_init__(self) -> None:
        self._tallies: dict[str, Counter[str]] = {}
        if len(assays := {model["assay"] for model in self.models}) > 1:
            raise UsageError(
                f"these trials are of {' and '.join(sorted(assays))}: choose one with --trial"
            )

    @property
    def models(self) -> list[ModelInfo]:
        return [version.info for version in self.versions.values() if version] or [self.blank]

    @property
    def traits(self) -> list[str]:
        """The assay's own comes first."""
        assay = self.models[0]["assay"]
        classes = [name for model in self.models for name in model["classes"]]
        names = list(dict.fromkeys([*_TRAITS[assay], *classes * (assay != "plot-score")]))
        is_damage = "healthy" in map(str.casefold, classes)
        return [name for name in names if is_damage or name != "damaged_pct"]

    def trait(self, wanted: str | None) -> str:
        known = {heading_key(name): name for name in self.traits}
        key = heading_key(wanted or self.traits[0])
        if (trait := known.get(key) or known.get(heading_key(_OTHER_NAMES.get(key, "")))) is None:
            raise UsageError(f"unknown trait {wanted!r}: choose from {', '.join(self.traits)}")
        return trait

    def samples(self, only: str | None = None) -> Iterator[Observation]:
        for trial in self.versions if only is None else [only]:
            tally = self._tallies[trial] = Counter()
            for sample in self.ledger.samples(trial, self.versions[trial]):
                tally[sample.status] += 1
                yield sample

    @property
    def tally(self) -> Counter[str]:
        """Of the statuses of the samples that have been read."""
        return sum(self._tallies.values(), Counter())


def plot_rows(selection: Selection) -> Iterator[list[Any]]:
    """The headings first."""
    traits = selection.traits
    yield [
        *("trial", "plot", "genotype", "replication", "status", *traits),
        *("sections", "corrected", "reviewed", "problem", "model", "digest", "notice"),
    ]
    for sample in selection.samples():
        plot, version, used = sample.plot, selection.versions[sample.plot.trial], sample.used
        yield [
            *(plot.trial, plot.plot, plot.genotype, plot.replication, sample.status),
            *map(sample.traits.get, traits),
            " ".join(photo.section for photo in used),
            *(sum(photo.corrected for photo in used), sum(photo.accepted for photo in used)),
            "; ".join(sample.problems),
            *((version.info["name"], version.info["digest"]) if version else (None, None)),
            RENDERED if sample.is_rendered else None,
        ]


def photo_rows(ledger: TrialResults, blank: ModelInfo) -> Iterator[list[Any]]:
    if len(ledger.versions) > 1:
        listed = ", ".join(map(str, ledger.versions))
        raise UsageError(f"the store has results from {listed}: name one with --model")
    model = ledger.versions[0].info if ledger.versions else blank
    columns = typed.ModelInfo(**model)
    names = ("source", "trial", "replication", "sample", "section", "status", "error", "review")
    yield [*names, *figure_headings(columns), "set_aside", "model", "digest", "notice"]
    for result in list_results(ledger.store, [version.key for version in ledger.versions]):
        notice = RENDERED if result["model"]["notice"] and result["review"] != "accepted" else None
        ending = result["capture"]["set_aside"], model["name"], model["digest"], notice
        yield [*map(result.get, names), *figure_cells(columns, typed.Result(**result)), *ending]
