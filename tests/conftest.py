import os
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pytest

from qrchub_store.settings import ServiceSettings
from support.servers import PostgresServer, RedisServer


@pytest.fixture(autouse=True, scope="session")
def _away_from_real_services(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """No test may reach the developer's own server or data directory."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("QRCHUB_")]:
            patch.delenv(name)
        patch.setenv("QRCHUB_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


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
        return ServiceSettings(**{"data_dir": data_dir, "cores": 1} | more)

    return make
