"""Add members, tokens, workers, tags and sharing, and let workers choose the next job."""

import json
import time
from itertools import groupby

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")
ZERO = sa.text("0")
LISTED = "parent_id IS NULL"


def _link(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_{column}"
    return sa.ForeignKeyConstraint([column], [target], name=name, ondelete="CASCADE")


def _index(table: str, *columns: str) -> None:
    op.create_index("_".join(["ix", table, *columns]), table, columns)


def upgrade() -> None:
    _add_tables()
    _add_columns()
    _fill_in()
    _gather_units()
    _replace_indexes()


def _add_tables() -> None:
    op.create_table(
        "members",
        sa.Column("name", sa.Text),
        sa.Column("queue_limit", sa.BigInteger),
        sa.Column("storage_limit", sa.BigInteger),
        sa.Column("qpu_budget", sa.Double),
        sa.Column("stored_bytes", sa.BigInteger, nullable=False, server_default=ZERO),
        sa.Column("deleted_qpu_seconds", sa.Double, nullable=False, server_default=ZERO),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_members"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text),
        sa.Column("member", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("revoked_at", sa.Double),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.UniqueConstraint("sha256", name="uq_tokens_sha256"),
        _link("tokens", "member", "members.name"),
    )
    _index("tokens", "member")
    op.create_table(
        "workers",
        sa.Column("id", sa.Text),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("cores", sa.Integer, nullable=False),
        sa.Column("memory_bytes", sa.BigInteger, nullable=False),
        sa.Column("running", sa.Integer, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("alive_until", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )
    op.create_table(
        "tags",
        sa.Column("job_number", sa.BigInteger),
        sa.Column("tag", sa.Text),
        sa.PrimaryKeyConstraint("job_number", "tag", name="pk_tags"),
        _link("tags", "job_number", "jobs.number"),
    )
    _index("tags", "tag", "job_number")
    op.create_table(
        "inputs",
        sa.Column("number", NUMBER),
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column("dataset_id", sa.Text),
        sa.Column("source_job_id", sa.Text),
        sa.PrimaryKeyConstraint("number", name="pk_inputs"),
        _link("inputs", "job_id", "jobs.id"),
        _link("inputs", "dataset_id", "datasets.id"),
        _link("inputs", "source_job_id", "jobs.id"),
    )
    for column in ("job_id", "dataset_id", "source_job_id"):
        _index("inputs", column)


def _add_columns() -> None:
    for column in (
        sa.Column("ready_at", sa.Double),
        sa.Column("claimed_at", sa.Double),
        sa.Column("machine", sa.Text),
        sa.Column("memory_bytes", sa.BigInteger, nullable=False, server_default=ZERO),
        sa.Column("points", sa.BigInteger, nullable=False, server_default=sa.text("1")),
        sa.Column("qpu_seconds", sa.Double, nullable=False, server_default=ZERO),
        sa.Column("stored_bytes", sa.BigInteger, nullable=False, server_default=ZERO),
        sa.Column("name", sa.Text),
        sa.Column("folded_name", sa.Text),
        sa.Column("rerun_of", sa.Text),
    ):
        op.add_column("jobs", column)
    for table in ("jobs", "datasets"):
        op.add_column(
            table, sa.Column("shared", sa.Boolean, nullable=False, server_default=sa.false())
        )


def _fill_in() -> None:
    op.execute("UPDATE jobs SET claimed_at = started_at")
    op.execute(
        "UPDATE jobs SET ready_at = coalesce(not_before, created_at) WHERE publish_at IS NOT NULL"
    )
    op.execute(
        "UPDATE jobs SET stored_bytes ="
        " (SELECT coalesce(sum(size), 0) FROM arrays WHERE job_id = jobs.id AND staged_at IS NULL)"
        " + (SELECT coalesce(sum(length(json)), 0) FROM documents WHERE job_id = jobs.id)"
        f" WHERE {LISTED}"
    )
    # So far there was one token, so everything is the administrator's.
    op.execute(
        sa.text(
            "INSERT INTO members (name, created_at, stored_bytes) VALUES ('admin', :now,"
            " (SELECT coalesce(sum(stored_bytes), 0) FROM jobs) + (SELECT coalesce(sum(size), 0)"
            " FROM arrays JOIN datasets ON datasets.array_id = arrays.id))"
        ).bindparams(now=time.time())
    )


def _gather_units() -> None:
    """A round's units move to its first child, and a child's result becomes a list of points."""
    op.execute(
        "UPDATE jobs SET ready_at = created_at"
        " WHERE parent_id IS NOT NULL AND state = 'queued' AND ready_at IS NULL"
    )
    connection = op.get_bind()
    of_units = sa.text(
        "SELECT parent_id, round, job_id, json FROM documents JOIN jobs ON jobs.id = job_id"
        " WHERE role = :role AND round IS NOT NULL AND parent_id IS NOT NULL"
        " ORDER BY parent_id, round, position"
    )
    rewrite = sa.text(
        "UPDATE documents SET role = :new, json = :json WHERE job_id = :job AND role = :old"
    )
    units = connection.execute(of_units, {"role": "unit"}).all()
    for _, group in groupby(units, lambda row: (row.parent_id, row.round)):
        rows = list(group)
        joined = f"[{','.join(row.json for row in rows)}]"
        connection.execute(
            rewrite, {"job": rows[0].job_id, "old": "unit", "new": "units", "json": joined}
        )
    op.execute("DELETE FROM documents WHERE role = 'unit'")
    for row in connection.execute(of_units, {"role": "result"}).all():
        points = json.dumps(json.loads(row.json)["points"])
        connection.execute(
            rewrite, {"job": row.job_id, "old": "result", "new": "result", "json": points}
        )


def _replace_indexes() -> None:
    for index in (
        "publish_at",
        "lease_until",
        "owner_parent_id_number",
        "parent_id_state_position",
    ):
        op.drop_index(f"ix_jobs_{index}", "jobs")
    for column in ("not_before", "publish_at", "publish_gap"):
        op.drop_column("jobs", column)
    _index("jobs", "owner", "claimed_at")
    _index("jobs", "shared", "number")
    for name, columns, rows in (
        ("ready", ["owner", "ready_at", "number"], "ready_at IS NOT NULL"),
        ("leased", ["owner", "lease_until"], "lease_until IS NOT NULL"),
        ("children", ["parent_id", "state", "position"], "parent_id IS NOT NULL"),
        ("listed", ["number"], LISTED),
        ("by_owner", ["owner", "number"], LISTED),
        ("by_state", ["owner", "state", "number"], LISTED),
        ("by_kind", ["owner", "kind", "number"], LISTED),
    ):
        where = sa.text(rows)
        op.create_index(
            f"ix_jobs_{name}", "jobs", columns, sqlite_where=where, postgresql_where=where
        )
