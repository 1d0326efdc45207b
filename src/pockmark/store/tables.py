"""The store's tables. A change here needs a migration, and a new FORMAT_VERSION."""

from sqlalchemy import Column, DateTime, ForeignKey, Index, MetaData, String, Table, Text

FORMAT_VERSION = 1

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
