"""A trial's plots and a store's photos, as rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pockmark.assays import assay_named
from pockmark.errors import UsageError
from pockmark.inputs.sheet import heading_key
from pockmark.report.sheets import figure_cells, figure_headings
from pockmark.schema.names import name_key
from pockmark.schema.result import ModelInfo
from pockmark.store.results import list_results
from pockmark.store.reviews import reviewed_classes
from pockmark.store.versions import Version
from pockmark.trial.observation import Observation
from pockmark.trial.results import TrialResults

if TYPE_CHECKING:
    from pockmark.trial.statistics import Ranking

RENDERED = "from a model that learned on rendered photos; not reviewed"

_OTHER_NAMES = {
    "total": "count",
    "severity": "severity_pct",
    "damaged": "damaged_pct",
    "density": "count_per_cm2",
}


@dataclass
class Selection:
    """Some of a store's trials, each with its one model."""

    results: TrialResults
    versions: dict[str, Version | None]
    no_model: ModelInfo  # for trials that were marked by hand
    _tallies: dict[str, Counter[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, results: TrialResults, trial: str | None, no_model: ModelInfo) -> "Selection":
        trials = [t for t in results.trials if trial is None or name_key(t) == name_key(trial)]
        if trial and results.sheet and results.trials == [""] and results.is_filed_under(trial):
            results, trials = replace(results, only_filed_under=trial), [""]
        if trial is not None and not trials:
            known = ", ".join(filter(None, results.trials)) or "none"
            raise UsageError(f"there is no trial {trial!r}: the trials are {known}")
        versions = {name: results.version_for(name) for name in trials}
        assays = sorted({version.info.assay for version in versions.values() if version})
        if len(assays) > 1:
            raise UsageError(f"these trials are of {' and '.join(assays)}: choose one with --trial")
        assay = assay_named(assays[0]) if assays else results.assay
        return cls(replace(results, assay=assay), versions, no_model)

    @cached_property
    def traits(self) -> list[str]:
        """The assay's own come first, then the classes of the models and of people's marks."""
        models = [version.info for version in self.versions.values() if version] or [self.no_model]
        classes = dict.fromkeys(name for model in models for name in model.classes)
        if not set(reviewed_classes(self.results.store, self.results.assay.name)) <= set(classes):
            for observation in self.observations():
                classes |= dict.fromkeys(observation.classes)
        return list(dict.fromkeys(self.results.assay.trait_names(list(classes))))

    def trait(self, wanted: str | None) -> str:
        known = {heading_key(name): name for name in self.traits}
        key = heading_key(wanted or self.traits[0])
        if (trait := known.get(key) or known.get(heading_key(_OTHER_NAMES.get(key, "")))) is None:
            raise UsageError(f"unknown trait {wanted!r}: choose from {', '.join(self.traits)}")
        return trait

    def observations(self, only: str | None = None) -> Iterator[Observation]:
        for trial in self.versions if only is None else [only]:
            tally = self._tallies[trial] = Counter()
            for observation in self.results.observations(trial, self.versions[trial]):
                tally[observation.status] += 1
                yield observation

    @property
    def tally(self) -> Counter[str]:
        """The statuses of the observations that have been read."""
        return sum(self._tallies.values(), Counter())

    def remarks(self) -> Iterator[str]:
        """Says what is amiss with the sheet and the photos, and how the plots read so far stand."""
        if sheet := self.results.sheet:
            yield from (f"{sheet.file_name}: {problem}" for problem in sheet.problems)
        yield from (f"{own.path} is in no plot: {own.cause}" for own in self.results.strays())
        statuses = ", ".join(f"{count} {status}" for status, count in self.tally.most_common())
        ending = "; only complete ones have a value" if set(self.tally) - {"complete"} else ""
        yield f"{self.tally.total()} plots: {statuses or 'none'}{ending}."

    def ranking(self, trait: str | None, only: str | None = None) -> tuple["Ranking", str]:
        """Ranks one trial. Returns the notice that must go with it too, which may be empty."""
        from pockmark.trial.ranking import rank  # it needs the web extra

        if only is None and len(self.versions) > 1:
            raise UsageError("each trial is ranked by itself: choose one")
        trait, observations = self.trait(trait), list(self.observations(only))
        is_rendered = any(observation.is_rendered for observation in observations)
        return rank(observations, trait), RENDERED if is_rendered else ""


def plot_rows(selection: Selection) -> Iterator[list[Any]]:
    """Yields the headings, then a row for each plot."""
    traits = selection.traits
    yield [
        *("trial", "plot", "genotype", "replication", "status", *traits),
        *("sections", "corrected", "reviewed", "problem", "model", "digest", "notice"),
    ]
    for seen in selection.observations():
        plot, version = seen.plot, selection.versions[seen.plot.trial]
        yield [
            *(plot.trial, plot.plot, plot.genotype, plot.replication, seen.status),
            *map(seen.traits.get, traits),
            " ".join(standing.photo.section or "" for standing in seen.used),
            sum(standing.counted_review is not None for standing in seen.used),
            sum(standing.accepted for standing in seen.used),
            "; ".join(seen.problems),
            *((version.info.name, version.info.digest) if version else (None, None)),
            RENDERED if seen.is_rendered else None,
        ]


def photo_rows(results: TrialResults, no_model: ModelInfo) -> Iterator[list[Any]]:
    """Yields the headings, then a row for each photo's result."""
    store, versions = results.store, results.versions
    if len(versions) > 1:
        held = ", ".join(map(str, versions))
        raise UsageError(f"the store has results from {held}: name one with --model")
    model = versions[0].info if versions else no_model
    classes = dict.fromkeys([*model.classes, *reviewed_classes(store, model.assay)])
    model = model.but(classes=list(classes))
    names = ("source", "trial", "replication", "sample", "section", "status", "error", "review")
    yield [*names, *figure_headings(model), "set_aside", "model", "digest", "notice"]
    for listed in list_results(store, [version.key for version in versions]):
        photo, result = listed.standing.photo, listed.result
        yield [
            *(result.source, photo.trial, photo.replication, photo.sample, photo.section),
            *(result.status, result.error, listed.review, *figure_cells(model, result)),
            *(photo.set_aside, model.name, model.digest),
            RENDERED if result.model.notice and listed.review != "accepted" else None,
        ]
