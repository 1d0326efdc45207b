"""What a user may say of a flight: its plots, how it is aligned, and its camera."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from pockmark.errors import UsageError
from pockmark.schema.manifest import Strict

_Metres = Annotated[float, Field(ge=-100, le=100)]


class MapRequest(Strict):
    model_config = ConfigDict(use_attribute_docstrings=True)

    plots: Path | None = None
    "GeoJSON, KML, KMZ, or a shapefile or its zip."
    id_column: str | None = None
    "The attribute that holds a plot's id."
    crs: str | None = None
    "Such as EPSG:32636, for a file that does not say."
    corners: str | None = None
    "Four of LAT,LON going round a grid: the first plot's, then along the first row."
    rows: int | None = Field(default=None, ge=1, le=10_000)
    columns: int | None = Field(default=None, ge=1, le=10_000)
    "The plots in a row."
    serpentine: bool = False
    "Number every other row backwards."
    trial: str | None = None
    "The plots' trial. The default is the flight's name."
    buffer: float | None = Field(default=None, ge=0, le=100)
    "Leave out this edge of each plot, in metres."
    control_points: Path | None = None
    "A sheet of photo, x, y, latitude and longitude, to align by."
    shift: tuple[_Metres, _Metres] | None = None
    "Move the flight by these metres east and north from where its GPS puts it."
    fov: float | None = Field(default=None, ge=1, le=160)
    "In degrees across the photo's width, where the files do not say."
    height: float | None = Field(default=None, ge=0.1, le=2000)
    "In metres above the crop, where the files do not say."
    pitch: float | None = Field(default=None, ge=-180, le=180)
    "In degrees. The default is -90, straight down."
    accuracy: float | None = Field(default=None, ge=0.001, le=1000)
    "Of positions, in metres. The default is 2.5."

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if bool(self.corners) != bool(self.rows and self.columns):
            raise UsageError("--corners, --rows and --columns go together")
        if self.plots and self.corners:
            raise UsageError("give --plots or --corners, not both")
        if self.control_points and self.shift:
            raise UsageError("give --control-points or --shift, not both")
        return self

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.plots, self.control_points) if path]

    @property
    def mounting(self) -> dict[str, float]:
        given = {"fov_deg": self.fov, "height_m": self.height}
        given |= {"pitch_deg": self.pitch, "accuracy_m": self.accuracy}
        return {name: value for name, value in given.items() if value is not None}

    def suits_several(self, *, are_new: bool) -> bool:
        """An alignment is one flight's, and boundaries must not replace those of another field."""
        return not (self.control_points or self.shift) and (
            are_new or not (self.plots or self.corners)
        )
