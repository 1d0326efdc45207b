"""The daemon's settings."""

import os
import re
from itertools import permutations
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    SecretStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from pockmark.errors import UsageError
from pockmark.ingest.yaml_file import read_settings
from pockmark.inputs.bundle import shipped_names
from pockmark.schema.manifest import Strict, first_problem
from pockmark.schema.names import MAX_NAME_LENGTH, Naming
from pockmark.schema.options import Framing, Options
from pockmark.schema.pose import Mounting
from pockmark.system.access import Credentials, gateway_in

LIVE_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt", "http", "https")
MAX_SOURCES = 64

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_FOR_VIDEO = ("trigger", "interval_s", "rest_s", "video_size")
_FOR_DRONES = ("flight", "mavlink", "video_delay_s", "overlap_pct", *Mounting.model_fields)
_NOT_FOR_DRONES = (
    "trigger",
    "interval_s",
    "rest_s",
    "pattern",
    "replication",
    *Framing.model_fields,
)


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path(os.path.abspath(Path((info.context or {}).get("folder", ""), path.expanduser())))


def _model(model: str, info: ValidationInfo) -> str:
    folder = _beside_config(Path(model), info)
    return str(folder) if model not in shipped_names() and folder.is_dir() else model


def _url(url: SecretStr, info: ValidationInfo) -> SecretStr:
    """Fills in `${VARIABLE}`. No message here may repeat any part of the URL."""
    text = url.get_secret_value()

    def value(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise ValueError(f"the environment variable {found[1]} is not set")
        # A password or a passphrase is taken as typed, whatever signs it has.
        is_secret = "@" in text[found.end() :] or "?" in text[: found.start()]
        return quote(os.environ[found[1]], safe="") if is_secret else os.environ[found[1]]

    text = _VARIABLE.sub(value, text)
    scheme, is_url, rest = text.partition("://")
    if is_url and scheme.lower() in LIVE_SCHEMES:
        return SecretStr(f"{scheme.lower()}://{rest}")
    path = _beside_config(Path(rest if scheme.lower() == "file" else text), info)
    if not path.is_file():
        raise ValueError(f"is neither a video file nor a URL of {', '.join(LIVE_SCHEMES)}")
    return SecretStr(str(path))


def _store(place: Any, info: ValidationInfo) -> Path | str:
    if not isinstance(place, str | Path):
        raise ValueError("expected a folder, or a gateway's https://HOST:PORT")
    if "://" not in str(place):
        return _beside_config(Path(place), info)
    if not (gateway := gateway_in(str(place))):
        raise ValueError("a store elsewhere is reached through its gateway, as https://HOST:PORT")
    return f"https://{gateway}"


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


_Path = Annotated[Path, AfterValidator(_beside_config)]


class SourceConfig(Naming, Framing, Mounting):
    name: str = Field(
        pattern=r"^\w[\w .-]{0,63}$", description="up to 64 letters, digits, spaces and _.-"
    )
    folder: _Path | None = None
    url: Annotated[SecretStr, AfterValidator(_url)] | None = None
    device: str | None = None
    trigger: Annotated[Literal["settle", "interval", "every"], BeforeValidator(_lower)] = "settle"
    interval_s: float | None = Field(default=None, gt=0)
    rest_s: float = Field(default=0.5, ge=0.1, le=60)
    video_size: str | None = Field(
        default=None, pattern=r"^\d+x\d+$", description="a size such as 1920x1080"
    )
    drone: bool = False
    flight: str | None = Field(default=None, min_length=1, max_length=MAX_NAME_LENGTH)
    overlap_pct: float = Field(default=70, ge=40, le=95)
    # pymavlink would run any other path as a program.
    mavlink: str | None = Field(
        default=None,
        pattern=r"^((udpin|udpout|tcp):[\w.-]+:\d{1,5}|(/dev/(tty|cu\.|serial/)[\w./:-]+|COM\d+),\d+)$",
        description="udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or /dev/ttyUSB0,57600",
    )
    video_delay_s: float = Field(default=0.3, ge=0, le=30)

    @model_validator(mode="after")
    def _suits_its_camera(self) -> Self:
        unsuited = _NOT_FOR_DRONES if self.drone else _FOR_DRONES
        if key := next((key for key in unsuited if key in self.model_fields_set), None):
            raise ValueError(
                f"{key} is not for a drone" if self.drone else f"{key} needs `drone: true`"
            )
        if self.mavlink and not self.is_live:
            raise ValueError("mavlink goes with a live stream: a recording has its own telemetry")
        if self.mavlink and self.fov_deg is None:
            raise ValueError("mavlink does not tell the camera's field of view: set fov_deg")
        return self

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.folder, self.url, self.device)) != 1:
            raise ValueError("a source needs exactly one of folder, url and device")
        if self.folder and (idle := [key for key in _FOR_VIDEO if key in self.model_fields_set]):
            raise ValueError(f"{idle[0]} is for video: a folder's photos are all taken")
        if (self.trigger == "interval") != (self.interval_s is not None):
            raise ValueError("`trigger: interval` and interval_s go together")
        return self

    @property
    def video_file(self) -> Path | None:
        address = self.url.get_secret_value() if self.url else "://"
        return None if "://" in address else Path(address)

    @property
    def is_live(self) -> bool:
        return not self.folder and not self.video_file

    @property
    def settles(self) -> bool:
        return self.trigger == "settle" and not (self.folder or self.drone)

    @property
    def naming(self) -> Naming:
        return Naming(pattern=self.pattern, trial=self.trial, replication=self.replication)

    def options(self, confidence: float | None) -> Options:
        return Options(confidence=confidence, mm_per_px=self.mm_per_px, region=self.region)


class Config(Strict):
    model: Annotated[str, AfterValidator(_model)]
    server: str | None = None
    device: Annotated[Literal["cpu", "cuda"] | None, BeforeValidator(_lower)] = None
    confidence: float | None = Field(default=None, gt=0, le=1)
    store: Annotated[Path | str, PlainValidator(_store)]  # a folder, or a gateway's address
    spool: _Path | None = None
    token_file: _Path | None = None
    ca: _Path | None = None
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(default=None, ge=0, le=65535)
    sources: list[SourceConfig] = Field(min_length=1, max_length=MAX_SOURCES)

    @model_validator(mode="after")
    def _takes_nothing_twice(self) -> Self:
        for one, other in permutations(self.sources, 2):
            if one.name.casefold() == other.name.casefold():
                raise ValueError(f"two sources are named {one.name}")
            if one.folder and other.folder and one.folder.is_relative_to(other.folder):
                raise ValueError(f"the folder of {one.name} is within that of {other.name}")
        for source in self.sources:
            if source.folder in (Path(self.store), Path(self.store, "photos")):
                raise ValueError(f"the folder of {source.name} is the store: give each its own")
        if isinstance(self.store, str) and not self.spool:
            raise ValueError("with a store elsewhere, set spool to a folder on this machine")
        return self

    @property
    def spool_folder(self) -> Path:
        return self.spool or Path(self.store, "spool")

    @property
    def credentials(self) -> Credentials:
        return Credentials(token_file=self.token_file, ca=self.ca)


def config_of(store: Path, source: dict[str, Any], *, spool: Path) -> Config:
    """For a command that runs the daemon with an engine of its own."""
    settings = {"model": "", "store": store, "spool": spool, "metrics_port": 0, "sources": [source]}
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise UsageError(first_problem(error)) from error


def load_config(path: Path) -> Config:
    """Paths in it are relative to its own folder."""
    return read_settings(path, Config, {"folder": path.absolute().parent})
