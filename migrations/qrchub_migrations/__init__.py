"""The schema's history. Every server and worker calls `migrate` as it starts."""

from pathlib import Path

from alembic import command
from alembic.config import Config

from qrchub_store.database import Database


def migrate(database: Database, revision: str = "head") -> None:
    """Bring the schema up to date, in one transaction. Processes may do so at the same time."""
    with database.write() as transaction:
        database.take_turn(transaction, "schema")
        config = Config(attributes={"connection": transaction.sql})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(config, revision)
