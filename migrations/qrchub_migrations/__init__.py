"""The schema's history. Every server and worker calls `migrate` as it starts."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from qrchub_store.database import Database

VERSION_TABLE = "alembic_version"


def migrate(database: Database) -> None:
    """Bring the schema up to date, in one transaction. Processes may do so at the same time."""
    with database.write(lock="schema") as transaction:
        upgrade(transaction.sql)


def upgrade(connection: sa.Connection, revision: str = "head") -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, revision)


def is_current(database: Database) -> bool:
    with database.read() as connection:
        return revision_of(connection) == ScriptDirectory(Path(__file__).parent).get_current_head()


def revision_of(connection: sa.Connection) -> str | None:
    """None for a database that has never been migrated."""
    return MigrationContext.configure(connection).get_current_revision()
