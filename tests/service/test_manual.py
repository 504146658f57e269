"""The samples in the README and the manual, run as they are printed."""

import json
import re
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from qrchub_core.specs import parse_spec
from support.service import Service

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def mode() -> str:
    return "embedded"


def samples(page: str, language: str) -> list[str]:
    found = re.findall(f"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    assert found, f"{page} has no {language} sample"
    return found


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/jobs.md",
        "docs/interfaces.md",
        "docs/exports.md",
        "docs/figures.md",
        "docs/lab.md",
    ],
)
def test_the_python_samples_run(
    page: str, service: Service, monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    monkeypatch.setenv("QRCHUB_DATA_DIR", str(service.settings.data_dir))
    monkeypatch.chdir(tmp_path)
    with threadpool_limits(1):
        for sample in samples(page, "python"):
            exec(compile(sample, page, "exec"), {})


@pytest.mark.parametrize("page", ["docs/jobs.md", "docs/interfaces.md"])
def test_the_specs_are_valid(page: str) -> None:
    specs = [sample for sample in samples(page, "json") if sample.startswith('{"kind"')]
    assert [parse_spec(json.loads(spec)) for spec in specs]


def test_the_circuit_runs(service: Service) -> None:
    (circuit,) = [text for text in samples("docs/jobs.md", "text") if text.startswith("OPENQASM")]
    reservoir = {"feature_map": {"qasm": circuit}}
    job = service.client.run(
        {"kind": "features", "data": {"values": [0, 1]}, "reservoir": reservoir}
    )
    assert job.array("states").shape == (2, 4)
