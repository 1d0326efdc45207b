"""The store's tables. A change here needs a migration, and a new FORMAT_VERSION."""

from sqlalchemy import (
    Boolean,
    Column,
    DateTime,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    false,
)

FORMAT_VERSION = 3

metadata = MetaData()

captures = Table(
    "captures",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("source", Text, nullable=False),
    Column("location", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("sha256", String(64), index=True),
    Column("file", Text),  # the photo, below the store's folder
    Column("taken_at", DateTime, nullable=False),  # UTC
    Column("received_at", DateTime, nullable=False),
    Column("options", Text, nullable=False),  # its source's scale and region, as JSON
    Column("trial", Text),
    Column("replication", Text),
    Column("sample", Text),
    Column("section", Text),
    Column("sample_key", Text),  # see `name_key`
    Column("set_aside", Boolean, nullable=False, server_default=false()),
    Column("status", String(16)),  # of its latest result, like `doubt`
    Column("doubt", Float, nullable=False, server_default="1"),
    Column("revision", Integer, nullable=False, server_default="0"),  # of its latest correction
    Column("accepted", Boolean, nullable=False, server_default=false()),
    Column("flight", Text, index=True),  # of a drone's frame, like `pose`
    Column("pose", Text),  # JSON
    Index(
        "ix_captures_name", "trial", "replication", "sample_key", "section", "set_aside", "sha256"
    ),
    Index("ix_captures_sample", "sample_key", "trial"),
    Index("ix_captures_status", "status"),
    Index("ix_captures_review", "accepted", "doubt"),
    Index("ix_captures_place", "source", "location"),
    Index("ix_captures_order", "received_at", "id"),
)

results = Table(
    "results",
    metadata,
    Column("capture_id", ForeignKey("captures.id", ondelete="CASCADE"), primary_key=True),
    Column("digest", String(64), primary_key=True),
    Column("options", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("status", String(16), nullable=False),
    Column("scanned_at", DateTime, nullable=False),
    Column("result", Text, nullable=False),  # JSON
)

models = Table(
    "models",
    metadata,
    Column("version", Text, primary_key=True),  # digest@confidence
    Column("info", Text, nullable=False),  # JSON
    Column("first_used_at", DateTime, nullable=False),
)

# Of each capture's latest result from each version.
figures = Table(
    "figures",
    metadata,
    Column("capture_id", ForeignKey("captures.id", ondelete="CASCADE"), primary_key=True),
    Column("version", Text, primary_key=True),
    Column("figures", Text, nullable=False),  # JSON
)

corrections = Table(
    "corrections",
    metadata,
    Column("capture_id", ForeignKey("captures.id", ondelete="CASCADE"), primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("saved_at", DateTime, nullable=False),
    Column("figures", Text),  # null while it does not count
    Column("result", Text, nullable=False),  # JSON, in the form of a scan's
)

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

flights = Table(
    "flights",
    metadata,
    Column("name", Text, primary_key=True),
    Column("plan", Text),  # JSON: what users said of it
    Column("survey", Text),  # JSON: what came of its frames
)

frames = Table(
    "frames",
    metadata,
    Column("capture_id", ForeignKey("captures.id", ondelete="CASCADE"), primary_key=True),
    Column("flight", Text, nullable=False, index=True),
    Column("mm_per_px", Float),
    Column("camera", Text),  # JSON, once it is placed
    Column("cell", LargeBinary),  # WKB: the ground that it owns
    Column("fault", Text),  # why it can own none
)

# Its names are those of `captures`, as a trial draws on both.
flown_plots = Table(
    "flown_plots",
    metadata,
    Column("flight", Text, primary_key=True),
    Column("sample_key", Text, primary_key=True, index=True),
    Column("sample", Text, nullable=False),
    Column("trial", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("taken_at", DateTime, nullable=False),
    Column("covered_pct", Float, nullable=False),
    Column("figures", Text, nullable=False),  # JSON
)
