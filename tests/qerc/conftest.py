import pytest
from threadpoolctl import threadpool_limits

from qrchub_core.runs.local import run


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def classify():
    """Runs a small qerc job on a table, or on the built-in digits."""

    def outcome(table=None, data=(), uploads=(), **fields):
        spec = {
            "kind": "qerc",
            "data": {"dataset": "table" if table else "digits", **dict(data)},
            "reservoir": {"qubits": 5, "periods": 30},
            "training": {"epochs": 30},
            "controls": False,
        }
        return run(spec | fields, datasets={"table": table, **dict(uploads)})

    return outcome
