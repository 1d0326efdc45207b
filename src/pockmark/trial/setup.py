"""A store's sample sheet and protocol: as the user gives them, or as the store remembers them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Field

from pockmark.errors import UsageError
from pockmark.inputs.sheet import sheet_bytes
from pockmark.schema.manifest import USUAL_CLASSES, Assay, Strict
from pockmark.store.settings import get_setting, set_settings
from pockmark.store.store import Store
from pockmark.store.stored_result import ModelInfo
from pockmark.trial.observation import SectionPlan
from pockmark.trial.results import TrialResults
from pockmark.trial.sample_sheet import SampleSheet
from pockmark.trial.versions import stored_versions


class Choices(Strict):
    sheet_name: str | None = None
    id_column: str | None = None
    sections: str | None = None
    mm_per_px: float | None = Field(default=None, ge=1e-4, le=1e3)
    # For photos that no model has scanned.
    assay: Assay | None = None
    classes: list[str] = Field(default_factory=list)


def parse_sections(text: str) -> SectionPlan:
    """`A,B,C,D?`, where `?` marks an optional one; or `any`."""
    if text.strip().lower() in ("any", "none"):
        return SectionPlan()
    words = re.findall(r"[^\s,;]+", text.upper())
    if len(words) == 1 and re.fullmatch(r"(?:[A-D]\??)+", words[0]):
        words = re.findall(r"[A-D]\??", words[0])
    if not (required := tuple(word for word in words if not word.endswith("?"))):
        raise UsageError(f"sections are written as A,B,C,D? or as `any`, not as {text!r}")
    return SectionPlan(required, tuple(word[:-1] for word in words if word.endswith("?")))


@dataclass(frozen=True)
class Setup:
    choices: Choices
    sheet: bytes | None
    layout: SampleSheet | None

    @classmethod
    def of(cls, choices: Choices, sheet: bytes | None) -> Self:
        if choices.sections:
            parse_sections(choices.sections)
        layout = (
            None
            if sheet is None
            else SampleSheet(sheet, choices.sheet_name or "", choices.id_column)
        )
        return cls(choices, sheet, layout)

    @classmethod
    def load(cls, store: Store, samples: Path | None = None, **given: object) -> Self:
        """What is given wins over what the store remembers."""
        choices = Choices.model_validate_json(get_setting(store, "choices") or b"{}")
        if samples:
            choices = choices.model_copy(update={"sheet_name": samples.name, "id_column": None})
        choices = choices.model_copy(update={name: value for name, value in given.items() if value})
        return cls.of(choices, sheet_bytes(samples) if samples else get_setting(store, "sheet"))

    def remember(self, store: Store) -> None:
        set_settings(store, choices=self.choices.model_dump_json().encode(), sheet=self.sheet)

    def blank_model(self) -> ModelInfo:
        """Stands in for a model, where people mark photos from scratch."""
        assay = self.choices.assay or "holes"
        classes = self.choices.classes or list(USUAL_CLASSES[assay] or "13579")
        return ModelInfo(
            name="no model", digest="", assay=assay, classes=classes, confidence=1, notice=None
        )

    def ledger(self, store: Store, model: str | None = None) -> TrialResults:
        versions = stored_versions(store, model)
        assay = versions[-1].info["assay"] if versions else self.blank_model()["assay"]
        sections = parse_sections(self.choices.sections) if self.choices.sections else None
        return TrialResults(store, self.layout, sections, self.choices.mm_per_px, versions, assay)
