"""Create the tables for jobs, arrays and datasets."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _link(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_{column}"
    return sa.ForeignKeyConstraint([column], [target], name=name, ondelete="CASCADE")


def _index(table: str, *columns: str) -> None:
    op.create_index("_".join(["ix", table, *columns]), table, columns)


def upgrade() -> None:
    op.create_table(
        "jobs",
        sa.Column("number", NUMBER),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("spec_sha256", sa.Text),
        sa.Column("parent_id", sa.Text),
        sa.Column("round", sa.Integer),
        sa.Column("position", sa.Integer),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("fraction", sa.Double, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("lost_attempts", sa.Integer, nullable=False),
        sa.Column("lease_until", sa.Double),
        sa.Column("not_before", sa.Double),
        sa.Column("publish_at", sa.Double),
        sa.Column("publish_gap", sa.Double),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.PrimaryKeyConstraint("number", name="pk_jobs"),
        sa.UniqueConstraint("id", name="uq_jobs_id"),
        sa.UniqueConstraint("owner", "idempotency_key", name="uq_jobs_owner_idempotency_key"),
        _link("jobs", "parent_id", "jobs.id"),
    )
    _index("jobs", "lease_until")
    _index("jobs", "publish_at")
    _index("jobs", "owner", "parent_id", "number")
    _index("jobs", "parent_id", "state", "position")

    op.create_table(
        "documents",
        sa.Column("job_id", sa.Text),
        sa.Column("role", sa.Text),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("json", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("job_id", "role", name="pk_documents"),
        _link("documents", "job_id", "jobs.id"),
    )

    op.create_table(
        "events",
        sa.Column("number", NUMBER),
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_events"),
        _link("events", "job_id", "jobs.id"),
    )
    _index("events", "job_id")

    op.create_table(
        "arrays",
        sa.Column("id", sa.Text),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("job_id", sa.Text),
        sa.Column("attempt", sa.Integer),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("shape", sa.JSON, nullable=False),
        sa.Column("dtype", sa.Text, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("chunk_count", sa.Integer, nullable=False),
        sa.Column("staged_at", sa.Double),
        sa.PrimaryKeyConstraint("id", name="pk_arrays"),
        _link("arrays", "job_id", "jobs.id"),
    )
    _index("arrays", "job_id")
    _index("arrays", "staged_at")

    op.create_table(
        "chunks",
        sa.Column("array_id", sa.Text),
        sa.Column("position", sa.Integer),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("array_id", "position", name="pk_chunks"),
        _link("chunks", "array_id", "arrays.id"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Trying to compress noisy floats triples the time of a write and saves little.
        op.execute("ALTER TABLE chunks ALTER COLUMN content SET STORAGE EXTERNAL")

    op.create_table(
        "datasets",
        sa.Column("number", NUMBER),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("array_id", sa.Text, nullable=False),
        sa.Column("filename", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("info", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_datasets"),
        sa.UniqueConstraint("id", name="uq_datasets_id"),
        _link("datasets", "array_id", "arrays.id"),
    )
    _index("datasets", "array_id")
    _index("datasets", "owner", "number")

    op.create_table(
        "remote_circuits",
        sa.Column("id", sa.Text),
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("wanted_device", sa.Text),
        sa.Column("device", sa.Text),
        sa.Column("program", sa.LargeBinary),
        sa.Column("layout", sa.JSON),
        sa.Column("two_qubit_gates", sa.Integer),
        sa.PrimaryKeyConstraint("id", name="pk_remote_circuits"),
        _link("remote_circuits", "job_id", "jobs.id"),
    )
    _index("remote_circuits", "job_id")

    op.create_table(
        "remote_jobs",
        sa.Column("job_id", sa.Text),
        sa.Column("position", sa.Integer),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("circuit_id", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("purpose", sa.Text, nullable=False),
        sa.Column("circuits", sa.Integer, nullable=False),
        sa.Column("shots", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("tag", sa.Text, nullable=False),
        sa.Column("sends", sa.Integer, nullable=False),
        sa.Column("remote_id", sa.Text),
        sa.Column("remote_state", sa.Text),
        sa.Column("reused_from", sa.Text),
        sa.Column("estimated_seconds", sa.Double, nullable=False),
        sa.Column("seconds_to_finish", sa.Double, nullable=False),
        sa.Column("charged_seconds", sa.Double),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("sent_at", sa.Double),
        sa.Column("calibrated_at", sa.Double),
        sa.PrimaryKeyConstraint("job_id", "position", name="pk_remote_jobs"),
        sa.UniqueConstraint("job_id", "key", name="uq_remote_jobs_job_id_key"),
        _link("remote_jobs", "job_id", "jobs.id"),
        _link("remote_jobs", "circuit_id", "remote_circuits.id"),
    )
    for column in ("circuit_id", "state", "sent_at"):
        _index("remote_jobs", column)
