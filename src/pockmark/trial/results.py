"""Brings a store's photos and flights together with a sheet's plots, a few hundred at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pockmark.assays import Assay
from pockmark.assays.sections import SectionPlan
from pockmark.errors import UsageError
from pockmark.schema.names import name_key
from pockmark.store import flights, photos
from pockmark.store.flights import FlownPlot
from pockmark.store.photos import Among
from pockmark.store.records import Photo, SampleName, Standing
from pockmark.store.store import Store
from pockmark.store.versions import Version
from pockmark.trial.observation import Method, Observation, observe
from pockmark.trial.sample_sheet import Plot, SampleSheet, names_of

_CHUNK = 300

# A row of the sheet; or a name, where there is no sheet and each name is a plot.
_Place = Plot | SampleName


class SeveralModels(UsageError):
    def __init__(self, trial: str, versions: list[Version]) -> None:
        which = f"the trial {trial!r}" if trial else "this trial"
        listed = ", ".join(map(str, versions))
        super().__init__(
            f"{which} has results from several models, {listed}: name one with --model"
        )
        self.versions = versions


@dataclass(frozen=True)
class Stray:
    """A photo that is in no plot."""

    id: str
    path: str
    cause: str


@dataclass
class TrialResults:
    store: Store
    sheet: SampleSheet | None
    sections: SectionPlan | None  # without them, the assay's usual
    mm_per_px: float | None
    versions: list[Version]  # those that may be used
    assay: Assay
    only_filed_under: str | None = None  # for a sheet that names no trial

    @cached_property
    def method(self) -> Method:
        return Method(self.assay, self.sections or self.assay.sections, self.mm_per_px)

    @cached_property
    def _photo_trials(self) -> list[str | None]:
        trials = photos.trial_names(self.store) | flights.flown_trials(self.store)
        return sorted(trials, key=lambda trial: trial or "")

    @cached_property
    def _other_trials(self) -> set[str | None]:
        """Where photos are filed under the sheet's trials, those filed under others are not its."""
        sheet = self.sheet
        if own := self.only_filed_under:
            return {trial for trial in self._photo_trials if name_key(trial or "") != name_key(own)}
        if sheet is None or not any(map(sheet.trial_of, self._photo_trials)):
            return set()
        return {trial for trial in self._photo_trials if trial and not sheet.trial_of(trial)}

    @property
    def trials(self) -> list[str]:
        return list(self.sheet.trials) if self.sheet else [t or "" for t in self._photo_trials]

    def is_filed_under(self, trial: str) -> bool:
        return any(name_key(own or "") == name_key(trial) for own in self._photo_trials)

    def version_for(self, trial: str) -> Version | None:
        """Finds the one model whose results a trial has. Those of several are never mixed."""
        if len(self.versions) < 2:
            return next(iter(self.versions), None)
        used = set()
        for places, among in self._chunks(trial):
            scanned = photos.scanned_names(self.store, among)
            scanned |= {(p.sample_name, p.version) for p in flights.flown_plots(self.store, among)}
            used |= {version for name, version in scanned if self._place_of(name) in places}
        found = [version for version in self.versions if version.key in used]
        if len(found) > 1:
            raise SeveralModels(trial, found)
        return next(iter(found), None)

    def observations(
        self, trial: str, version: Version | None, start: int = 0
    ) -> Iterator[Observation]:
        """Yields a trial's plots in the order of the sheet, from its row `start` on."""
        for places, among in self._chunks(trial, start):
            yield from self._observe(places, among, version)

    def observation_of(self, photo: Photo, version: Version | None) -> Observation | None:
        """Returns the plot that a photo is in, if its name fits just one."""
        if not photo.sample or (place := self._place_of(photo.sample_name)) is None:
            return None
        among = self._among([place]) if isinstance(place, Plot) else Among.of(place)
        return next(self._observe({place: None}, among, version), None)

    def strays(self) -> Iterator[Stray]:
        """Yields the photos with no name, or with one that fits no row or several."""
        for photo in photos.every_photo(self.store, "unnamed"):
            yield Stray(photo.id, photo.path, "it has no name")
        if self.sheet is None:
            return
        for name in photos.sample_names(self.store):
            if cause := self._why_stray(name):
                for photo in photos.named_photos(self.store, Among.of(name)):
                    yield Stray(photo.id, photo.path, cause)
        for flown in flights.flown_plots(self.store):
            if cause := self._why_stray(flown.sample_name):
                yield Stray("", f"{flown.sample} of the flight {flown.flight}", cause)

    def _why_stray(self, name: SampleName) -> str | None:
        plots = self._plots_meant(name)
        if len(plots) == 1 or (self.sheet and self.sheet.duplicates & set(plots)):
            return None
        if plots:
            return f"it fits {len(plots)} rows: give it a replication, trial or plot id"
        return "it matches no row of the sheet"

    def _plots_meant(self, name: SampleName) -> list[Plot]:
        if self.sheet is None or name.trial in self._other_trials:
            return []
        trial = self.sheet.trial_of(name.trial)
        return self.sheet.plots_meant(name.sample_key, name.replication, trial)

    def _place_of(self, name: SampleName) -> _Place | None:
        if self.sheet is None:
            return name
        plots = self._plots_meant(name)
        return plots[0] if len(plots) == 1 else None

    def _chunks(self, trial: str, start: int = 0) -> Iterator[tuple[dict[_Place, None], Among]]:
        """Yields some of a trial's plots, with a condition that their photos meet."""
        places: list[Any]
        if self.sheet:
            places = self.sheet.trials[trial]
        else:
            names = set(photos.sample_names(self.store, [trial or None]))
            names |= {flown.sample_name for flown in flights.flown_plots(self.store, trial=trial)}
            places = sorted(names, key=lambda name: (name.replication or "", name.sample_key))
        for at in range(start, len(places), _CHUNK):
            chunk = places[at : at + _CHUNK]
            yield dict.fromkeys(chunk), self._among(chunk) if self.sheet else Among.of(*chunk)

    def _among(self, plots: list[Plot]) -> Among:
        assert self.sheet
        trials = {t for t in self._photo_trials if self.sheet.trial_of(t) in (None, plots[0].trial)}
        keys = {name_key(name) for plot in plots for name in names_of(plot)}
        return Among(trials - self._other_trials, keys)

    def _observe(
        self, places: dict[_Place, None], among: Among, version: Version | None
    ) -> Iterator[Observation]:
        key = version.key if version else ""
        taken: dict[_Place | None, list[Standing]] = defaultdict(list)
        flown: dict[_Place | None, list[FlownPlot]] = defaultdict(list)
        for photo in photos.named_photos(self.store, among):
            taken[self._place_of(photo.sample_name)].append(photo.under(key, self.assay.name))
        for seen in flights.flown_plots(self.store, among, version=key):
            flown[self._place_of(seen.sample_name)].append(seen)
        for place in places:
            if isinstance(place, SampleName):
                spellings = [own.photo.sample for own in taken[place]]
                if name := next(iter(spellings or [own.sample for own in flown[place]]), None):
                    plot = Plot(place.trial or "", name, name, place.replication or "")
                    yield observe(plot, taken[place], flown[place], self.method)
            elif self.sheet and place in self.sheet.duplicates:
                yield Observation(place, "conflict", ["its plot id is a duplicate"])
            else:
                yield observe(place, taken[place], flown[place], self.method)
