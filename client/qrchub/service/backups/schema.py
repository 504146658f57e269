"""The tables of any revision, as the database reports them. `tables` knows only the latest."""

from collections.abc import Iterable

import sqlalchemy as sa
from alembic.util import CommandError

from qrchub.errors import QrchubError
from qrchub_migrations import VERSION_TABLE, upgrade


def table_names(revision: str) -> set[str]:
    with sa.create_engine("sqlite://", poolclass=sa.NullPool).connect() as scratch:
        try:
            upgrade(scratch, revision)
        except CommandError as error:
            raise QrchubError(f"Schema {revision!r} is from a newer qrchub. Upgrade.") from error
        return set(sa.inspect(scratch).get_table_names()) - {VERSION_TABLE}


def reflect(connection: sa.Connection, names: Iterable[str]) -> list[sa.Table]:
    """Each after those that it refers to."""
    metadata = sa.MetaData()
    metadata.reflect(connection, only=sorted(names))
    for table in metadata.tables.values():
        for column in table.columns:
            if isinstance(column.type, sa.JSON):
                column.type = sa.JSON(none_as_null=True)
    return metadata.sorted_tables
