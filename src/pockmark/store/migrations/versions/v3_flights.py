"""Drone flights: each frame's pose and ground, and each plot's figures."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("captures", sa.Column("flight", sa.Text))
    op.add_column("captures", sa.Column("pose", sa.Text))
    op.create_index("ix_captures_flight", "captures", ["flight"])
    op.create_table(
        "flights",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("plan", sa.Text),
        sa.Column("survey", sa.Text),
    )
    owner = sa.ForeignKey("captures.id", ondelete="CASCADE")
    op.create_table(
        "frames",
        sa.Column("capture_id", sa.String(32), owner, primary_key=True),
        sa.Column("flight", sa.Text, nullable=False, index=True),
        sa.Column("mm_per_px", sa.Float),
        sa.Column("camera", sa.Text),
        sa.Column("cell", sa.LargeBinary),
        sa.Column("fault", sa.Text),
    )
    op.create_table(
        "flown_plots",
        sa.Column("flight", sa.Text, primary_key=True),
        sa.Column("sample_key", sa.Text, primary_key=True, index=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("sample", "trial", "version")),
        sa.Column("taken_at", sa.DateTime, nullable=False),
        sa.Column("covered_pct", sa.Float, nullable=False),
        sa.Column("figures", sa.Text, nullable=False),
    )
