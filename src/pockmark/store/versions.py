"""The models whose results a store holds. One bundle at two thresholds is two."""

from dataclasses import dataclass

import sqlalchemy as sa

from pockmark.errors import UsageError
from pockmark.schema.result import ModelInfo
from pockmark.store.store import Store
from pockmark.store.tables import models


@dataclass(frozen=True, eq=False)
class Version:
    key: str  # digest@confidence
    info: ModelInfo

    @property
    def short(self) -> str:
        """What names it, and no other, after --model."""
        return f"{self.info.digest[:12]}@{self.key.partition('@')[2]}"

    def __str__(self) -> str:
        return f"{self.info.name} ({self.short})"

    def is_named(self, text: str) -> bool:
        name, _, confidence = text.partition("@")
        is_bundle = name == self.info.name or (len(name) >= 4 and self.key.startswith(name))
        return is_bundle and confidence in ("", self.key.partition("@")[2])


def stored_versions(store: Store, model: str | None = None) -> list[Version]:
    """Lists them, the oldest first. `model` is a name or a digest's start, and may have `@0.4`."""
    with store.database.reading() as connection:
        rows = connection.execute(sa.select(models).order_by(models.c.first_used_at)).all()
    versions = [Version(row.version, ModelInfo.model_validate_json(row.info)) for row in rows]
    if model is None:
        return versions
    if not (named := [version for version in versions if version.is_named(model)]):
        held = ", ".join(map(str, versions)) or "none"
        raise UsageError(f"{store.folder} has no result from the model {model!r}: it has {held}")
    return named
