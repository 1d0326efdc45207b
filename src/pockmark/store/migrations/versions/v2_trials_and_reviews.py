"""What trials and reviews need: each result's figures, corrections, and the store's settings."""

import json

import sqlalchemy as sa
from alembic import op

from pockmark.schema.names import name_key

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for column in (
        sa.Column("sample_key", sa.Text),
        sa.Column("set_aside", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("status", sa.String(16)),
        sa.Column("doubt", sa.Float, nullable=False, server_default="1"),
        sa.Column("revision", sa.Integer, nullable=False, server_default="0"),
        sa.Column("accepted", sa.Boolean, nullable=False, server_default=sa.false()),
    ):
        op.add_column("captures", column)

    def capture_id() -> sa.Column[str]:
        owner = sa.ForeignKey("captures.id", ondelete="CASCADE")
        return sa.Column("capture_id", sa.String(32), owner, primary_key=True)

    op.create_table(
        "models",
        sa.Column("version", sa.Text, primary_key=True),
        sa.Column("info", sa.Text, nullable=False),
        sa.Column("first_used_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "figures",
        capture_id(),
        sa.Column("version", sa.Text, primary_key=True),
        sa.Column("figures", sa.Text, nullable=False),
    )
    op.create_table(
        "corrections",
        capture_id(),
        sa.Column("revision", sa.Integer, primary_key=True),
        sa.Column("saved_at", sa.DateTime, nullable=False),
        sa.Column("figures", sa.Text),
        sa.Column("result", sa.Text, nullable=False),
    )
    op.create_table(
        "settings",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
    _fill(op.get_bind())
    name = ["trial", "replication", "sample_key", "section"]
    op.create_index("ix_captures_name", "captures", [*name, "set_aside", "sha256"])
    op.create_index("ix_captures_sample", "captures", ["sample_key", "trial"])
    op.create_index("ix_captures_status", "captures", ["status"])
    op.create_index("ix_captures_review", "captures", ["accepted", "doubt"])


def _fill(connection: sa.Connection) -> None:
    """Fills in names and models. The figures are left to format 4, which keeps its own."""

    def run(statement: str, **values: object) -> None:
        connection.execute(sa.text(statement), values)

    for row in connection.execute(sa.text("SELECT id, sample FROM captures")).all():
        key = name_key(row.sample) if row.sample else None
        run("UPDATE captures SET sample_key = :key WHERE id = :id", key=key, id=row.id)
    for row in connection.execute(sa.text("SELECT * FROM results ORDER BY scanned_at")):
        result, options = json.loads(row.result), json.loads(row.options)
        version = f"{row.digest}@{options['confidence']:g}"
        run(
            "INSERT INTO models VALUES (:version, :info, :at) ON CONFLICT DO NOTHING",
            version=version,
            info=json.dumps(result["model"]),
            at=row.scanned_at,
        )
