"""Brings a store's photos and a sheet's plots together, a few hundred plots at a time."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from pockmark.errors import UsageError
from pockmark.schema.names import name_key
from pockmark.store.search import HAS_OTHER_NAME, NAMED, UNNAMED
from pockmark.store.store import Store
from pockmark.store.tables import captures, corrections, figures, flown_plots
from pockmark.trial.observation import Observation, Photo, SectionPlan, assemble, usual_protocol
from pockmark.trial.sample_sheet import Plot, SampleSheet, names_of
from pockmark.trial.versions import Version

_CHUNK = 300
_NAME = (captures.c.trial, captures.c.replication, captures.c.sample_key)
_FLOWN = sa.select(flown_plots, sa.cast(None, sa.Text).label("replication")).subquery()
_FLOWN_NAME = tuple(_FLOWN.c[column.name] for column in _NAME)

# A condition on the names in either table.
_Among = Callable[[Any], sa.ColumnElement[bool]]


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
    layout: SampleSheet | None  # without one, each name is a plot and its own genotype
    sections: SectionPlan | None  # without them, the assay's usual
    mm_per_px: float | None
    versions: list[Version]  # those that may be used
    assay: str
    only_filed_under: str | None = None  # for a sheet that names no trial

    @cached_property
    def protocol(self) -> SectionPlan:
        return replace(self.sections or usual_protocol(self.assay), mm_per_px=self.mm_per_px)

    @cached_property
    def _photo_trials(self) -> list[str | None]:
        with self.store.database.reading() as connection:
            query = sa.union(sa.select(captures.c.trial).where(NAMED), sa.select(_FLOWN.c.trial))
            return sorted(connection.scalars(query), key=lambda trial: trial or "")

    @cached_property
    def _foreign(self) -> set[str | None]:
        """Where photos are filed under the sheet's trials, those filed under others are not its."""
        layout = self.layout
        if own := self.only_filed_under:
            return {trial for trial in self._photo_trials if name_key(trial or "") != name_key(own)}
        if layout is None or not any(map(layout.trial_of, self._photo_trials)):
            return set()
        return {trial for trial in self._photo_trials if trial and not layout.trial_of(trial)}

    @property
    def trials(self) -> list[str]:
        return list(self.layout.trials) if self.layout else [t or "" for t in self._photo_trials]

    def is_filed_under(self, trial: str) -> bool:
        return any(name_key(own or "") == name_key(trial) for own in self._photo_trials)

    def plots_meant(self, name: Any) -> list[Plot]:
        assert self.layout
        if name.trial in self._foreign:
            return []
        trial = self.layout.trial_of(name.trial)
        return self.layout.plots_meant(name.sample_key, name.replication, trial)

    def version_for(self, trial: str) -> Version | None:
        """Results of different models are never mixed."""
        if len(self.versions) < 2:
            return next(iter(self.versions), None)
        used = set()
        query = sa.select(*_NAME, figures.c.version).join(figures).where(NAMED)
        flown = sa.select(*_FLOWN_NAME, _FLOWN.c.version)
        with self.store.database.reading() as connection:
            for plots, among in self._chunks(trial):
                both = query.where(among(captures)), flown.where(among(_FLOWN))
                rows: sa.Result[Any] = connection.execute(sa.union(*both))
                used |= {row.version for row in rows if not plots or self._owner(row) in plots}
        found = [version for version in self.versions if version.key in used]
        if len(found) > 1:
            raise SeveralModels(trial, found)
        return next(iter(found), None)

    def samples(self, trial: str, version: Version | None, start: int = 0) -> Iterator[Observation]:
        """In the order of the sheet, from its row `start` on."""
        for plots, among in self._chunks(trial, start):
            with self.store.database.reading() as connection:
                rows = connection.execute(_photos_query(version, among))
                if not plots:
                    yield from self._by_name(trial, rows)
                    continue
                photos = defaultdict(list)
                for row in rows:
                    photos[self._owner(row)].append(self._photo(row))
            yield from (self._assemble(plot, photos[plot]) for plot in plots)

    def sample_of(self, plot: Plot, version: Version | None) -> tuple[Observation, int]:
        """With its place in its trial."""
        assert self.layout
        place = self.layout.trials[plot.trial].index(plot)
        return next(self.samples(plot.trial, version, place)), place

    def sample_named(self, name: Any, version: Version | None) -> Observation:
        """Where there is no sheet."""
        with self.store.database.reading() as connection:
            rows = connection.execute(_photos_query(version, partial(_same_as, name)))
            return next(self._by_name(name.trial or "", rows))

    def strays(self) -> Iterator[Stray]:
        """Photos with no name, or with one that fits no row or several."""
        listed = sa.select(captures.c.id, captures.c.path).where(~captures.c.set_aside)
        with self.store.database.reading() as connection:
            for row in connection.execute(listed.where(UNNAMED)):
                yield Stray(row.id, row.path, "it has no name")
            names = sa.union(sa.select(*_NAME).where(NAMED), sa.select(*_FLOWN_NAME))
            for name in connection.execute(names).all() if self.layout else []:
                plots = self.plots_meant(name)
                if len(plots) == 1 or (self.layout and self.layout.duplicates & set(plots)):
                    continue
                cause = "it matches no row of the sheet"
                if plots:
                    cause = f"it fits {len(plots)} rows: give it a replication, trial or plot id"
                for row in connection.execute(listed.where(_same_as(name, captures))):
                    yield Stray(row.id, row.path, cause)
                for row in connection.execute(sa.select(_FLOWN).where(_same_as(name, _FLOWN))):
                    yield Stray("", f"{row.sample} of the flight {row.flight}", cause)

    def _chunks(self, trial: str, start: int = 0) -> Iterator[tuple[dict[Any, None], _Among]]:
        """Plots, and a condition that their photos meet."""
        if self.layout is None:
            yield {}, lambda table: table.c.trial == (trial or None)
            return
        trial_of, plots = self.layout.trial_of, self.layout.trials[trial]
        own = [
            t
            for t in self._photo_trials
            if t and t not in self._foreign and trial_of(t) in (None, trial)
        ]
        for at in range(start, len(plots), _CHUNK):
            chunk = dict.fromkeys(plots[at : at + _CHUNK])
            keys = {name_key(name) for plot in chunk for name in names_of(plot)}
            yield chunk, partial(_is_among, keys, own)

    def _owner(self, row: Any) -> Plot | None:
        plots = self.plots_meant(row)
        return plots[0] if len(plots) == 1 else None

    def _by_name(self, trial: str, rows: sa.Result[Any]) -> Iterator[Observation]:
        for _, group in groupby(rows, lambda row: (row.replication, row.sample_key)):
            first, *others = group
            plot = Plot(trial, first.sample, first.sample, first.replication or "")
            yield self._assemble(plot, [self._photo(row) for row in (first, *others)])

    def _assemble(self, plot: Plot, photos: list[Photo]) -> Observation:
        if self.layout and plot in self.layout.duplicates:
            return Observation(plot, "conflict", ["its plot id is a duplicate"])
        return assemble(plot, sorted(photos, key=lambda photo: photo.taken_at), self.protocol)

    def _photo(self, row: sa.Row[Any]) -> Photo:
        own = json.loads(row.corrected) if row.corrected else None
        corrected = own is not None and own["assay"] == self.assay
        found = own if corrected else json.loads(row.figures) if row.figures else None
        if found is None and row.status == "error":  # a broken file is so for every model
            found = {"status": "error"}
        accepted = corrected and row.accepted
        return Photo(
            row.id,
            row.path,
            row.trial,
            row.section or "",
            row.sha256,
            row.taken_at,
            found,
            corrected,
            accepted,
            bool(row.is_shared),
            row.covered_pct,
        )


def _same_as(name: Any, table: Any) -> sa.ColumnElement[bool]:
    parts = (table.c[own.name] == getattr(name, own.name) for own in _NAME)
    return sa.and_(*parts)


def _is_among(keys: set[str], trials: list[str], table: Any) -> sa.ColumnElement[bool]:
    return table.c.sample_key.in_(keys) & (table.c.trial.in_(trials) | table.c.trial.is_(None))


def _photos_query(version: Version | None, among: _Among) -> sa.CompoundSelect[Any]:
    """Named photos, and in the same form the plots that flights have counted."""
    key = version.key if version else ""
    scanned = (figures.c.capture_id == captures.c.id) & (figures.c.version == key)
    revised = (corrections.c.capture_id == captures.c.id) & (
        corrections.c.revision == captures.c.revision
    )
    plain = ("id", "path", "sample", "section", "sha256", "taken_at", "status", "accepted")
    photos = sa.select(
        *(column.label(column.name) for column in _NAME),
        *captures.c[plain],
        figures.c.figures,
        corrections.c.figures.label("corrected"),
        HAS_OTHER_NAME.label("is_shared"),
        sa.null().label("covered_pct"),
    ).select_from(captures.outerjoin(figures, scanned).outerjoin(corrections, revised))
    as_flown = {
        "id": _FLOWN.c.flight,
        "path": "the flight " + _FLOWN.c.flight,
        "sha256": _FLOWN.c.flight,
    }
    names = photos.selected_columns.keys()
    flown = sa.select(*(as_flown.get(n, _FLOWN.c.get(n, sa.null())).label(n) for n in names))
    return sa.union_all(
        photos.where(NAMED, among(captures)), flown.where(_FLOWN.c.version == key, among(_FLOWN))
    ).order_by(sa.column("replication").nulls_first(), sa.column("sample_key"))
