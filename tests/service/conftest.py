from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pytest

from qrchub_migrations import migrate
from qrchub_store.database import Database, open_database
from qrchub_store.settings import ServiceSettings
from support.servers import PostgresServer, RedisServer
from support.service import Service, running_service


@pytest.fixture(scope="session")
def postgres() -> Iterator[PostgresServer]:
    with closing(PostgresServer()) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server() -> Iterator[RedisServer]:
    with closing(RedisServer()) as server:
        yield server


@pytest.fixture(scope="session")
def new_settings(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., ServiceSettings]:
    """Makes the settings of a service with an empty database."""

    def make(mode: str, **more: Any) -> ServiceSettings:
        if mode == "shared":
            more["database_url"] = request.getfixturevalue("postgres").new_database()
            more["broker_url"] = request.getfixturevalue("redis_server").url
        data_dir = tmp_path_factory.mktemp(mode)
        return ServiceSettings(**{"data_dir": data_dir, "slots": 1, "threads": 1} | more)

    return make


@pytest.fixture(scope="module", params=["embedded", "shared"])
def mode(request: pytest.FixtureRequest) -> str:
    """SQLite with the broker in memory, and Postgres with Redis."""
    return str(request.param)


@pytest.fixture
def published() -> list[str]:
    return []


@pytest.fixture
def database(
    mode: str, new_settings: Callable[..., ServiceSettings], published: list[str]
) -> Iterator[Database]:
    with closing(open_database(new_settings(mode).database, published.append)) as database:
        migrate(database)
        yield database


@pytest.fixture(scope="module")
def service(mode: str, new_settings: Callable[..., ServiceSettings]) -> Iterator[Service]:
    """The whole service in this process, on a real port."""
    with running_service(new_settings(mode, memory_limit="4GiB", allowed_hosts="qrc.lab")) as it:
        yield it
