"""Records, tallies, canaries and history."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    for column in ("previous", "canary", "trial"):
        op.add_column("aliases", sa.Column(column, sa.Integer))
    op.add_column("aliases", sa.Column("canary_share", sa.Double))
    op.create_table(
        "trainings",
        sa.Column("name", sa.String, sa.ForeignKey("model_names.name"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("note", sa.String),
        sa.Column("dataset_rows", sa.BigInteger, nullable=False),
        sa.Column("records", sa.BigInteger, nullable=False),
        sa.Column("outcomes_until", _MOMENT),
        sa.Column("predictions", sa.JSON),
    )
    op.create_table(
        "history",
        sa.Column("name", sa.String, sa.ForeignKey("model_names.name"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("at", _MOMENT, nullable=False),
        sa.Column("action", sa.String, nullable=False),
        sa.Column("cause", sa.String, nullable=False),
        sa.Column("alias", sa.String),
        sa.Column("version", sa.Integer),
        sa.Column("previous", sa.Integer),
        sa.Column("canary", sa.Integer),
        sa.Column("canary_share", sa.Double),
        sa.Column("key", sa.String),
    )
    # Of the past, only the making of the versions that are left is known.
    op.execute(
        "INSERT INTO history (name, number, at, action, cause, version) "
        "SELECT name, number, created_at, 'created', origin, number FROM versions"
    )
    op.create_table(
        "records",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("created_at", _MOMENT, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("basis", sa.Integer, nullable=False),
        sa.Column("trial", sa.Integer, nullable=False),
        sa.Column("predicts", sa.String, nullable=False),
        sa.Column("prediction", sa.LargeBinary, nullable=False),
        sa.Column("abstained", sa.Boolean, nullable=False),
        sa.Column("actual", sa.LargeBinary),
        sa.Column("outcome_at", _MOMENT),
        sa.Column("learned_by", sa.Integer),
        sa.Column("probabilities", sa.LargeBinary),
        sa.Column("cells", sa.LargeBinary, nullable=False),
    )
    for name, columns, condition in (
        ("ix_records_waiting", ["name", "created_at"], sa.text("actual IS NULL")),
        ("ix_records_settled", ["name", "created_at", "id"], sa.text("actual IS NOT NULL")),
    ):
        op.create_index(name, "records", columns, sqlite_where=condition, postgresql_where=condition)
    op.create_table(
        "tallies",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("trial", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.String, primary_key=True),
        sa.Column("basis", sa.Integer, nullable=False),
        sa.Column("predicts", sa.String, nullable=False),
        sa.Column("sums", sa.LargeBinary, nullable=False),
    )
