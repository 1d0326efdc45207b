"""A store's sample sheet and choices: as the user gives them, or as the store remembers them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Field

from pockmark.assays import assay_named
from pockmark.assays.sections import SectionPlan
from pockmark.inputs.sheet import sheet_bytes
from pockmark.schema.manifest import Strict
from pockmark.schema.result import ModelInfo
from pockmark.store.flights import untallied_flights
from pockmark.store.settings import get_setting, set_settings
from pockmark.store.store import Store
from pockmark.store.versions import stored_versions
from pockmark.trial.results import TrialResults
from pockmark.trial.sample_sheet import SampleSheet


class Choices(Strict):
    sheet_name: str | None = None
    id_column: str | None = None
    sections: str | None = None
    mm_per_px: float | None = Field(default=None, ge=1e-4, le=1e3)
    # For photos that no model has scanned.
    assay: str | None = None
    classes: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Setup:
    choices: Choices
    sheet_file: bytes | None
    sheet: SampleSheet | None
    sections: SectionPlan | None

    @classmethod
    def of(cls, choices: Choices, sheet_file: bytes | None) -> Self:
        sections, sheet = SectionPlan.parse(choices.sections) if choices.sections else None, None
        if sheet_file is not None:
            sheet = SampleSheet(sheet_file, choices.sheet_name or "", choices.id_column)
        return cls(choices, sheet_file, sheet, sections)

    @classmethod
    def load(cls, store: Store, samples: Path | None = None, **given: object) -> Self:
        """Reads what the store remembers. What is given wins."""
        choices = Choices.model_validate_json(get_setting(store, "choices") or b"{}")
        if samples:
            choices = choices.model_copy(update={"sheet_name": samples.name, "id_column": None})
        choices = choices.model_copy(update={name: value for name, value in given.items() if value})
        return cls.of(choices, sheet_bytes(samples) if samples else get_setting(store, "sheet"))

    def remember(self, store: Store) -> None:
        set_settings(store, choices=self.choices.model_dump_json().encode(), sheet=self.sheet_file)

    def no_model(self, store: Store) -> ModelInfo:
        """Describes marking by hand: what the user chose, or else what the newest model marks."""
        assay = assay_named(self.choices.assay or "holes")
        classes = self.choices.classes or list(assay.usual_classes)
        if not self.choices.assay and (versions := stored_versions(store)):
            assay, classes = assay_named(versions[-1].info.assay), versions[-1].info.classes
        return ModelInfo(
            name="no model", digest="", assay=assay.name, classes=classes, confidence=1, notice=None
        )

    def results(self, store: Store, model: str | None = None) -> TrialResults:
        for name in untallied_flights(store):
            from pockmark.drone.tally import tallied  # its map projections are slow to load

            tallied(store, name)
        versions = stored_versions(store, model)
        assay = assay_named(versions[-1].info.assay if versions else self.no_model(store).assay)
        return TrialResults(
            store, self.sheet, self.sections, self.choices.mm_per_px, versions, assay
        )
