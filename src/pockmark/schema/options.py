"""What a request may ask for, beside its photo."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from pockmark.errors import UsageError
from pockmark.schema.manifest import Strict, first_problem

_Pixel = Annotated[float, Field(ge=-1e6, le=1e6)]
_Polygon = Annotated[list[tuple[_Pixel, _Pixel]], Field(min_length=3, max_length=1000)]


class Framing(Strict):
    """The options that belong to a camera."""

    mm_per_px: float | None = Field(default=None, ge=1e-4, le=1e3)
    region: tuple[float, float, float, float] | None = None  # xyxy

    @model_validator(mode="after")
    def _region_has_area(self) -> Self:
        if self.region and (self.region[0] >= self.region[2] or self.region[1] >= self.region[3]):
            raise ValueError(f"region must be left, top, right, bottom (got {self.region})")
        return self


class Options(Framing):
    confidence: float | None = Field(default=None, gt=0, le=1)
    read_qr: bool = False
    anyway: bool | None = None  # measure a photo that would be a retake, and say why it would
    # Only marks centred in these polygons count, and no tile is run far from them.
    outlines: Annotated[list[_Polygon], Field(min_length=1, max_length=200)] | None = None

    @classmethod
    def parse(cls, values: dict[str, Any] | bytes) -> Self:
        try:
            if isinstance(values, bytes):
                return cls.model_validate_json(values)
            return cls.model_validate(values)
        except ValidationError as error:
            raise UsageError(f"bad option: {first_problem(error)}") from error
