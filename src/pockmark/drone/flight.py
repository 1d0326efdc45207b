"""A flight as the store holds it: what users said of it, its frames, and what came of them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import shapely
import sqlalchemy as sa
from filelock import FileLock
from pydantic import Field

from pockmark.drone.camera import Camera
from pockmark.errors import UsageError
from pockmark.pipeline.interfaces import Array
from pockmark.schema.manifest import Strict
from pockmark.schema.pose import Mounting, Pose
from pockmark.store.search import frame_counts
from pockmark.store.store import Store
from pockmark.store.tables import captures, flights, frames

UNMATCHED = "it could not be matched to the rest of the flight"


class ControlPoint(Strict):
    """Kept by its pixel, so that it stays true when the frames are placed again."""

    capture_id: str
    pixel: tuple[float, float]
    lon_lat: tuple[float, float]


class Plan(Strict):
    mounting: Mounting = Mounting()
    plots: dict[str, str] = Field(default_factory=dict)  # WKT in longitude and latitude, by id
    trial: str | None = None
    buffer_m: float = Field(default=0, ge=0, le=100)
    control_points: tuple[ControlPoint, ...] = ()


class Survey(Strict):
    frames: int  # how many the flight had, to tell when more have come
    version: str  # of the model that counted
    origin: tuple[float, float] | None = None
    accuracy_m: float | None = None
    misfit_m: float | None = None
    refusal: str | None = None  # why nothing can be totalled
    # These follow from the plan too.
    counts: dict[str, int] | None = None
    area_m2: float = 0
    withheld: str | None = None  # why plots have no figures, though the flight has


@dataclass
class Frame:
    id: str
    path: str
    file: str | None
    taken_at: datetime
    trial: str | None
    pose: Pose
    mm_per_px: float | None = None
    camera: Camera | None = None
    cell: Any = None  # the ground that it owns
    fault: str | None = None


@dataclass
class Flight:
    store: Store
    name: str
    plan: Plan
    survey: Survey | None

    @classmethod
    def load(cls, store: Store, name: str | None = None) -> "Flight":
        """Without a name, the newest."""
        names = list(frame_counts(store))
        if not names:
            raise UsageError(f"{store.folder} has no flight: take one in with `pockmark map --add`")
        if name and name not in names:
            raise UsageError(f"there is no flight {name!r}: the flights are {', '.join(names)}")
        with store.database.reading() as connection:
            row = connection.execute(sa.select(flights).filter_by(name=name or names[0])).first()
        plan = Plan.model_validate_json(row.plan) if row and row.plan else Plan()
        survey = Survey.model_validate_json(row.survey) if row and row.survey else None
        return cls(store, name or names[0], plan, survey)

    @classmethod
    @contextmanager
    def changing(cls, store: Store, name: str | None) -> Iterator["Flight"]:
        """One process at a time, which reads it only once its turn has come."""
        name = cls.load(store, name).name
        with FileLock(store.folder / "locks" / sha256(name.encode()).hexdigest()[:16]):
            yield cls.load(store, name)

    @cached_property
    def frames(self) -> list[Frame]:
        """In the order taken."""
        query = sa.select(captures, *frames.c["mm_per_px", "camera", "cell", "fault"])
        query = query.outerjoin(frames).where(captures.c.flight == self.name, ~captures.c.set_aside)
        with self.store.database.reading() as connection:
            rows = connection.execute(query.order_by(captures.c.taken_at, captures.c.path))
            return [_frame(row) for row in rows]

    @property
    def owners(self) -> list[Frame]:
        return [frame for frame in self.frames if frame.cell is not None]

    @property
    def trial(self) -> str:
        return self.plan.trial or next((f.trial for f in self.frames if f.trial), self.name)

    def positions(self) -> Array:
        """The recorded longitudes and latitudes."""
        poses = [frame.pose for frame in self.frames if frame.pose.has_position]
        if not poses:
            raise UsageError(f"no frame of {self.name} has a position")
        return np.array([[pose.longitude, pose.latitude] for pose in poses])

    def save(self, connection: sa.Connection) -> None:
        survey = self.survey and self.survey.model_dump_json()
        connection.execute(flights.delete().filter_by(name=self.name))
        connection.execute(
            flights.insert(),
            {"name": self.name, "plan": self.plan.model_dump_json(), "survey": survey},
        )

    def save_frames(self, connection: sa.Connection) -> None:
        connection.execute(frames.delete().filter_by(flight=self.name))
        rows = [
            {
                "capture_id": frame.id,
                "flight": self.name,
                "mm_per_px": frame.mm_per_px,
                "camera": frame.camera and json.dumps(asdict(frame.camera)),
                "cell": shapely.to_wkb(frame.cell),
                "fault": frame.fault,
            }
            for frame in self.frames
        ]
        if rows:
            connection.execute(frames.insert(), rows)


def _frame(row: sa.Row[Any]) -> Frame:
    pose = Pose.model_validate_json(row.pose or "{}")
    camera = row.camera and Camera(**json.loads(row.camera))
    placed = row.mm_per_px, camera, shapely.from_wkb(row.cell), row.fault
    return Frame(row.id, row.path, row.file, row.taken_at, row.trial, pose, *placed)
