"""What a remote rig sends for each photo: this as one line of JSON, then the photo's bytes."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pockmark.assays import ASSAYS
from pockmark.schema.limits import MAX_VIEWS
from pockmark.schema.names import Name
from pockmark.schema.result import Result
from pockmark.store.capture import Capture

PATH, REPORT_PATH = "/rig/captures", "/rig/metrics"
MAX_RESULT_MEGABYTES = 50


class Upload(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)  # a newer rig's keys are kept

    capture: Capture
    name: Name
    result: Result | None
    # If given, no photo follows: the result is of these together, which were sent before.
    views: list[Capture] = Field(default_factory=list, max_length=MAX_VIEWS)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        result = self.result
        if result is None and not self.capture.awaits_its_flight:
            raise ValueError("only a drone's frame may come without a result")
        if result is None:
            return self
        if result.model.assay not in ASSAYS:
            raise ValueError("its assay is unknown here: upgrade the site")
        if (result.counts is None) == (result.status == "ok"):
            raise ValueError("a result has counts if its status is ok, and only then")
        if not {mark.name for mark in result.marks} <= set(result.model.classes):
            raise ValueError("a mark is of a class that its model does not have")
        if not all(0 <= mark.confidence <= 1 for mark in result.marks):
            raise ValueError("a mark's confidence is not between 0 and 1")
        return self

    def line(self) -> bytes:
        return self.model_dump_json(exclude_unset=True).encode() + b"\n"
