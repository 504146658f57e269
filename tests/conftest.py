import os
from collections.abc import Iterator

import pytest


@pytest.fixture(autouse=True, scope="session")
def _away_from_real_services(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """No test may reach the developer's own server or data directory."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("QRCHUB_")]:
            patch.delenv(name)
        patch.setenv("QRCHUB_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield
