"""The store's tables. A change here needs a migration, and a new FORMAT_VERSION.

What is marked as cached follows from the rest. `records.py` says what the other columns mean.
"""

from sqlalchemy import (
    Boolean,
    Column,
    Date,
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

FORMAT_VERSION = 4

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
    Column("vouched", Boolean, nullable=False, server_default=false()),
    Column("fault", Text),
    Column("revision", Integer, nullable=False, server_default="0"),
    Column("status", String(16)),  # why it fails its plot; cached, like the next two
    Column("doubt", Float, nullable=False, server_default="1"),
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

scans = Table(
    "scans",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("capture_id", ForeignKey("captures.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("version", Text, nullable=False),
    Column("options", Text, nullable=False),
    Column("joined", Text, nullable=False),
    Column("turn", Integer, nullable=False),
    Column("retired", Boolean, nullable=False),
    Column("scanned_at", DateTime, nullable=False),
    Column("figures", Text, nullable=False),  # JSON, cached
)

# Apart, so that a trial's figures are read without its millions of marks.
scan_results = Table(
    "scan_results",
    metadata,
    Column("scan_id", ForeignKey("scans.id", ondelete="CASCADE"), primary_key=True),
    Column("result", Text, nullable=False),  # JSON
)

models = Table(
    "models",
    metadata,
    Column("version", Text, primary_key=True),  # digest@confidence
    Column("info", Text, nullable=False),  # JSON
    Column("first_used_at", DateTime, nullable=False),
)

reviews = Table(
    "reviews",
    metadata,
    Column("capture_id", ForeignKey("captures.id"), primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("assay", Text, nullable=False),
    Column("is_latest", Boolean, nullable=False),  # of its photo and assay
    Column("saved_at", DateTime, nullable=False),
    Column("scan_id", ForeignKey("scans.id"), index=True),
    Column("model", Text, nullable=False),  # JSON
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("from_scratch", Boolean, nullable=False),
    Column("accepted", Boolean, nullable=False),
    Column("is_changed", Boolean, nullable=False),  # cached, like the next
    Column("figures", Text, nullable=False),  # JSON
    Column("annotation", Text, nullable=False),  # JSON
    Index("ix_reviews_latest", "is_latest", "assay"),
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
    Column("changes", Integer, nullable=False, server_default="0"),
    Column("is_tallied", Boolean, nullable=False, server_default=false()),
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

# The plots that flights saw. It is cached, and true of each flight that `is_tallied`.
observations = Table(
    "observations",
    metadata,
    Column("flight", Text, primary_key=True),
    Column("sample_key", Text, primary_key=True, index=True),
    Column("sample", Text, nullable=False),
    Column("trial", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("date", Date, nullable=False),
    Column("taken_at", DateTime, nullable=False),
    Column("covered_pct", Float, nullable=False),
    Column("problem", Text),
    Column("counts", Text, nullable=False),  # JSON
    Column("rendered", Boolean, nullable=False),
)
