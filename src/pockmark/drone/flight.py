"""A flight to work on: what users said of it, its frames, and what came of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import shapely
from filelock import FileLock

from pockmark.drone.camera import Camera
from pockmark.errors import UsageError
from pockmark.pipeline.interfaces import Array
from pockmark.schema.pose import Pose
from pockmark.schema.result import ModelInfo
from pockmark.store import flights
from pockmark.store.flights import Placing, Plan, Survey
from pockmark.store.photos import photos_of_flight
from pockmark.store.records import Photo
from pockmark.store.store import Store
from pockmark.store.versions import stored_versions

UNMATCHED = "it could not be matched to the rest of the flight"


class OtherField(Exception):
    """A flight's new frames are not of its field."""


@dataclass(eq=False)
class Frame:
    photo: Photo
    pose: Pose
    is_new: bool = True  # no survey has seen it
    mm_per_px: float | None = None
    camera: Camera | None = None
    cell: Any = None  # the ground that it owns
    fault: str | None = None

    @classmethod
    def of(cls, photo: Photo, placing: Placing | None) -> "Frame":
        if placing is None:
            return cls(photo, photo.pose)
        camera = Camera(**placing.camera) if placing.camera else None
        cell = shapely.from_wkb(placing.cell)
        return cls(photo, photo.pose, False, placing.mm_per_px, camera, cell, placing.fault)

    @property
    def placing(self) -> Placing:
        camera = asdict(self.camera) if self.camera else None
        return Placing(self.mm_per_px, camera, shapely.to_wkb(self.cell), self.fault)

    @property
    def id(self) -> str:
        return self.photo.id

    @property
    def path(self) -> str:
        return self.photo.path

    @property
    def file(self) -> str:
        return self.photo.file or ""


@dataclass
class Flight:
    store: Store
    name: str
    plan: Plan
    survey: Survey | None
    changes: int
    is_tallied: bool

    @classmethod
    def load(cls, store: Store, name: str | None = None) -> "Flight":
        """Reads a flight, or the newest. For its figures, see `tallied`."""
        names = list(flights.frame_counts(store))
        if not names:
            raise UsageError(f"{store.folder} has no flight: take one in with `pockmark map --add`")
        if name and name not in names:
            raise UsageError(f"there is no flight {name!r}: the flights are {', '.join(names)}")
        return cls.named(store, name or names[0])

    @classmethod
    def named(cls, store: Store, name: str) -> "Flight":
        return cls(store, name, **vars(flights.load_flight(store, name)))

    @classmethod
    @contextmanager
    def changing(cls, store: Store, name: str | None) -> Iterator["Flight"]:
        """Lets one process at a time survey it or change its plan. Nothing else waits for that."""
        name = cls.load(store, name).name
        with FileLock(store.folder / "locks" / sha256(name.encode()).hexdigest()[:16]):
            yield cls.named(store, name)

    @cached_property
    def every_frame(self) -> list[Frame]:
        """In the order taken, with those that are set aside."""
        placings = flights.load_placings(self.store, self.name)
        photos = photos_of_flight(self.store, self.name)
        return [Frame.of(photo, placings.get(photo.id)) for photo in photos]

    @cached_property
    def frames(self) -> list[Frame]:
        return [frame for frame in self.every_frame if not frame.photo.set_aside]

    @property
    def owners(self) -> list[Frame]:
        return [frame for frame in self.frames if frame.cell is not None]

    @property
    def is_surveyed(self) -> bool:
        """Whether its ground was shared out among just the frames that it has now."""
        if self.survey is None or self.survey.frames != len(self.frames):
            return False
        return not any(frame.is_new for frame in self.frames) and not any(
            frame.photo.set_aside and frame.cell is not None for frame in self.every_frame
        )

    @property
    def may_part(self) -> bool:
        """Whether it has counted frames, and new ones that nothing but their date put with them."""
        new = [frame for frame in self.frames if frame.is_new]
        if not (new and self.owners):
            return False
        by_date = rf"{re.escape(new[0].photo.source)} \d{{4}}-\d\d-\d\d( \(\d+\))?"
        return re.fullmatch(by_date, self.name) is not None

    @cached_property
    def model(self) -> ModelInfo | None:
        """The model that counted it. None until it has scanned a frame."""
        key = self.survey and self.survey.version
        return next((own.info for own in stored_versions(self.store) if own.key == key), None)

    @property
    def trial(self) -> str:
        trials = (frame.photo.trial for frame in self.frames)
        return self.plan.trial or next(filter(None, trials), self.name)

    def positions(self) -> Array:
        """Returns the recorded longitudes and latitudes."""
        poses = [frame.pose for frame in self.frames if frame.pose.has_position]
        if not poses:
            raise UsageError(f"no frame of {self.name} has a position")
        return np.array([[pose.longitude, pose.latitude] for pose in poses])
