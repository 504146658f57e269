"""Store the speed of each worker's machine, for the estimates of time."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("workers", sa.Column("speed", sa.Text))
