"""The schema. Times are seconds since 1970 by the database's clock."""

import secrets
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

ADMINISTRATOR = "admin"
"""The member who has the server's own token."""

SHORTEST_ID_SEARCH = 4
"""A shorter word of a search, such as "2", would begin many ids by chance."""


def new_id() -> str:
    return secrets.token_hex(8)


class SafeText(sa.TypeDecorator[str]):
    """Replaces NUL and unpaired surrogates, which the drivers refuse, with "?"."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.encode(errors="replace").decode().replace("\0", "?")


def _number() -> sa.Column[int]:
    """Counts rows in order of creation. SQLite only counts in a column of type INTEGER."""
    return sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _owner() -> sa.Column[str]:
    return sa.Column("owner", SafeText, nullable=False)


def _link(name: str, target: str, **options: Any) -> sa.Column[str]:
    return sa.Column(name, SafeText, sa.ForeignKey(target, ondelete="CASCADE"), **options)


def _count(name: str, start: int = 0) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default=sa.text(str(start)))


def _shared() -> sa.Column[bool]:
    return sa.Column("shared", sa.Boolean, nullable=False, server_default=sa.false())


def _partial_index(name: str, *columns: str, where: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


# A limit that is null is no limit.
members = sa.Table(
    "members",
    metadata,
    sa.Column("name", SafeText, primary_key=True),
    sa.Column("queue_limit", sa.BigInteger),
    sa.Column("storage_limit", sa.BigInteger),
    sa.Column("qpu_budget", sa.Double),
    _count("stored_bytes"),
    sa.Column("deleted_qpu_seconds", sa.Double, nullable=False, server_default=sa.text("0")),
    sa.Column("created_at", sa.Double, nullable=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    _link("member", "members.name", nullable=False, index=True),
    sa.Column("sha256", SafeText, nullable=False, unique=True),
    sa.Column("label", SafeText, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
)

one_time_codes = sa.Table(
    "one_time_codes",
    metadata,
    sa.Column("sha256", SafeText, primary_key=True),
    sa.Column("encrypted_token", sa.LargeBinary, nullable=False),
    sa.Column("path", SafeText, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False, index=True),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    sa.Column("host", SafeText, nullable=False),
    sa.Column("version", SafeText, nullable=False),
    sa.Column("cores", sa.Integer, nullable=False),
    sa.Column("memory_bytes", sa.BigInteger, nullable=False),
    sa.Column("running", sa.Integer, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("alive_until", sa.Double, nullable=False),
    sa.Column("speed", SafeText),
)

jobs = sa.Table(
    "jobs",
    metadata,
    _number(),
    sa.Column("id", SafeText, nullable=False, unique=True),
    _owner(),
    sa.Column("kind", SafeText, nullable=False),
    sa.Column("version", SafeText, nullable=False),
    sa.Column("idempotency_key", SafeText),
    sa.Column("spec_sha256", SafeText),
    # A child has `points` units of a round, from `position` on. A parent's round is its latest.
    _link("parent_id", "jobs.id"),
    sa.Column("round", sa.Integer),
    sa.Column("position", sa.Integer),
    sa.Column("state", SafeText, nullable=False),
    sa.Column("fraction", sa.Double, nullable=False, default=0),
    sa.Column("stage", SafeText, nullable=False, default=""),
    sa.Column("error", SafeText),
    sa.Column("attempt", sa.Integer, nullable=False, default=0),
    sa.Column("lost_attempts", sa.Integer, nullable=False, default=0),
    sa.Column("lease_until", sa.Double),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    # From when a worker may claim it.
    sa.Column("ready_at", sa.Double),
    sa.Column("claimed_at", sa.Double),
    sa.Column("machine", SafeText),
    _count("memory_bytes"),
    _count("points", 1),
    sa.Column("qpu_seconds", sa.Double, nullable=False, server_default=sa.text("0")),
    _count("stored_bytes"),
    _shared(),
    sa.Column("name", SafeText),
    # Neither database folds the case of letters beyond ASCII everywhere.
    sa.Column("folded_name", SafeText),
    sa.Column("rerun_of", SafeText),
    sa.UniqueConstraint("owner", "idempotency_key"),
    _partial_index(
        "ix_jobs_children", "parent_id", "state", "position", where="parent_id IS NOT NULL"
    ),
    sa.Index(None, "owner", "claimed_at"),
    _partial_index("ix_jobs_ready", "owner", "ready_at", "number", where="ready_at IS NOT NULL"),
    _partial_index("ix_jobs_leased", "owner", "lease_until", where="lease_until IS NOT NULL"),
    _partial_index("ix_jobs_listed", "number", where="parent_id IS NULL"),
    _partial_index("ix_jobs_by_owner", "owner", "number", where="parent_id IS NULL"),
    _partial_index("ix_jobs_by_state", "owner", "state", "number", where="parent_id IS NULL"),
    _partial_index("ix_jobs_by_kind", "owner", "kind", "number", where="parent_id IS NULL"),
    sa.Index(None, "shared", "number"),
)

tags = sa.Table(
    "tags",
    metadata,
    sa.Column(
        "job_number",
        sa.BigInteger,
        sa.ForeignKey("jobs.number", ondelete="CASCADE"),
        primary_key=True,
    ),
    sa.Column("tag", SafeText, primary_key=True),
    sa.Index(None, "tag", "job_number"),
)

# The datasets and jobs that a job reads. They stay readable for it until it has ended.
inputs = sa.Table(
    "inputs",
    metadata,
    _number(),
    _link("job_id", "jobs.id", nullable=False, index=True),
    _link("dataset_id", "datasets.id", index=True),
    _link("source_job_id", "jobs.id", index=True),
)

# Separate from `jobs`, because a heartbeat rewrites the whole row and these can be megabytes.
documents = sa.Table(
    "documents",
    metadata,
    _link("job_id", "jobs.id", primary_key=True),
    sa.Column("role", SafeText, primary_key=True),  # see `documents.Role`
    _owner(),
    sa.Column("json", sa.Text, nullable=False),
)

events = sa.Table(
    "events",
    metadata,
    _number(),
    _link("job_id", "jobs.id", nullable=False, index=True),
    _owner(),
    sa.Column("state", SafeText, nullable=False),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("reason", SafeText, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

arrays = sa.Table(
    "arrays",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    _owner(),
    # Both are null for a dataset's numbers.
    _link("job_id", "jobs.id", index=True),
    sa.Column("attempt", sa.Integer),
    sa.Column("name", SafeText, nullable=False),
    sa.Column("shape", sa.JSON, nullable=False),
    sa.Column("dtype", SafeText, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("chunk_count", sa.Integer, nullable=False),
    # The CRC-32 of each chunk, as eight hexadecimal digits.
    sa.Column("checksums", SafeText, nullable=False, server_default=""),
    # Null once the array is visible.
    sa.Column("staged_at", sa.Double, index=True),
)

chunks = sa.Table(
    "chunks",
    metadata,
    _link("array_id", "arrays.id", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    _owner(),
    sa.Column("content", sa.LargeBinary, nullable=False),
)


@sa.event.listens_for(chunks, "after_create")
def _store_uncompressed(_: sa.Table, connection: sa.Connection, **__: object) -> None:
    """Trying to compress noisy floats triples the time of a write and saves little."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("ALTER TABLE chunks ALTER COLUMN content SET STORAGE EXTERNAL")


datasets = sa.Table(
    "datasets",
    metadata,
    _number(),
    sa.Column("id", SafeText, nullable=False, unique=True),
    _owner(),
    _link("array_id", "arrays.id", nullable=False, index=True),
    sa.Column("filename", SafeText, nullable=False),
    sa.Column("sha256", SafeText, nullable=False),
    sa.Column("info", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    _shared(),
    sa.Index(None, "owner", "number"),
)

# A circuit that a job runs on hardware. It is transpiled once, so all of its counts share a layout.
remote_circuits = sa.Table(
    "remote_circuits",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    _link("job_id", "jobs.id", nullable=False, index=True),
    _owner(),
    sa.Column("description", sa.Text, nullable=False),
    sa.Column("wanted_device", SafeText),
    sa.Column("device", SafeText),
    sa.Column("program", sa.LargeBinary),
    sa.Column("layout", sa.JSON(none_as_null=True)),
    sa.Column("two_qubit_gates", sa.Integer),
    # For a readout calibration, the id of the circuit whose physical qubits it measures.
    sa.Column("layout_of", SafeText),
)

# Its angles and counts are the job's arrays `angles.N` and `counts.N`, with N its position.
remote_jobs = sa.Table(
    "remote_jobs",
    metadata,
    _link("job_id", "jobs.id", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    _owner(),
    _link("circuit_id", "remote_circuits.id", nullable=False, index=True),
    sa.Column("key", SafeText, nullable=False),
    sa.Column("purpose", SafeText, nullable=False),
    sa.Column("circuits", sa.Integer, nullable=False),
    sa.Column("shots", sa.Integer, nullable=False),
    sa.Column("state", SafeText, nullable=False, index=True),
    sa.Column("tag", SafeText, nullable=False),
    sa.Column("sends", sa.Integer, nullable=False, default=0),
    sa.Column("remote_id", SafeText),
    sa.Column("remote_state", SafeText),
    sa.Column("reused_from", SafeText),
    sa.Column("estimated_seconds", sa.Double, nullable=False),
    sa.Column("charged_seconds", sa.Double),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("sent_at", sa.Double, index=True),
    sa.Column("calibrated_at", sa.Double),
    sa.Column("settings", sa.Text),  # The spec's `backend`, as JSON.
    sa.Column("shot_seconds", sa.Double),  # Null until it is estimated for its actual device.
    sa.Column("charged_units", sa.Double),
    sa.Column("session_id", SafeText),
    sa.Column("later_in_session", sa.Integer),
    sa.UniqueConstraint("job_id", "key"),
)
