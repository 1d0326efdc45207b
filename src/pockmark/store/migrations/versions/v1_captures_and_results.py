"""Captures and their results."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "captures",
        sa.Column("id", sa.String(32), primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("source", "location", "path")),
        sa.Column("sha256", sa.String(64), index=True),
        sa.Column("file", sa.Text),
        *(sa.Column(name, sa.DateTime, nullable=False) for name in ("taken_at", "received_at")),
        sa.Column("options", sa.Text, nullable=False),
        *(sa.Column(name, sa.Text) for name in ("trial", "replication", "sample", "section")),
    )
    op.create_index("ix_captures_place", "captures", ["source", "location"])
    op.create_index("ix_captures_order", "captures", ["received_at", "id"])
    capture = sa.ForeignKey("captures.id", ondelete="CASCADE")
    op.create_table(
        "results",
        sa.Column("capture_id", sa.String(32), capture, primary_key=True),
        sa.Column("digest", sa.String(64), primary_key=True),
        sa.Column("options", sa.Text, primary_key=True),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("scanned_at", sa.DateTime, nullable=False),
        sa.Column("result", sa.Text, nullable=False),
    )
