"""The README and the manual: their samples run as they are printed, and what they name exists."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import typer
from threadpoolctl import threadpool_limits

import qrchub
from qrchub.cli import app
from qrchub.cli.given_spec import spec_document
from qrchub.members import Members
from qrchub_core.runs.parsing import parse_spec
from qrchub_store.settings import ClientSettings, IbmSettings, ServiceSettings
from support.service import Service

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
MANUAL = "\n".join(PAGES.values())
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)
COMMANDS: Any = typer.main.get_command(app)


@pytest.fixture(scope="module")
def mode() -> str:
    return "embedded"


def samples(text: str, *languages: str) -> list[str]:
    return [textwrap.dedent(code) for name, code in FENCED.findall(text) if name in languages]


def pages_with(language: str) -> list[str]:
    return [page for page, text in PAGES.items() if samples(text, language)]


def test_no_sample_is_in_a_language_that_goes_unchecked() -> None:
    assert {name for name, _ in FENCED.findall(MANUAL)} == {
        "python",
        "json",
        "sh",
        "console",
        "text",
    }


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_python_samples_run(
    page: str, service: Service, monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    monkeypatch.setenv("QRCHUB_DATA_DIR", str(service.settings.data_dir))
    monkeypatch.chdir(tmp_path)
    # What the samples take to be the reader's own.
    Path("run.csv").write_text("t,x\n0,0.5\n1,-999\n2,0.7\n")
    points = np.random.default_rng(0).random((60, 20))
    own = {"samples": points, "labels": points[:, 0] > 0.5, "new_samples": points[:30]}
    with threadpool_limits(1):
        for sample in samples(PAGES[page], "python"):
            exec(compile(sample, page, "exec"), dict(own))


def documents(sample: str) -> Iterator[dict[str, Any]]:
    while sample := sample.strip():
        document, end = json.JSONDecoder().raw_decode(sample)
        yield document
        sample = sample[end:]


def test_the_json_samples_are_valid_and_their_specs_are_admitted(service: Service) -> None:
    typed = re.findall(r"^qrchub run (\w+) ([^#\n]*?)(--data|#|$)", MANUAL, re.M)
    written = [
        spec_document(kind, shlex.split(pairs) + ["data.dataset=ID"] * (more == "--data"))
        for kind, pairs, more in typed
    ]
    assert written
    for document in [*documents("".join(samples(MANUAL, "json"))), *written]:
        if "event" in document:  # A line of the log.
            continue
        spec = document if "kind" in document else {"kind": "forecast", "data": document}
        parse_spec(spec)
        if not re.search('"(ID|JOB)"|"values"', json.dumps(spec)):
            assert service.client.estimate(spec).refusals == [], spec


def test_the_circuit_runs(service: Service) -> None:
    (circuit,) = [text for text in samples(MANUAL, "text") if text.startswith("OPENQASM")]
    reservoir = {"feature_map": {"qasm": circuit}}
    job = service.client.run(
        {"kind": "features", "data": {"values": [0, 1]}, "reservoir": reservoir}
    )
    assert job.array("states").shape == (2, 4)


def test_the_commands_and_options_exist_and_none_is_left_out() -> None:
    shell = "".join(samples(MANUAL, "sh", "console"))
    lines = re.findall(r"(?:^| )qrchub ([^#\n]+)", shell, re.M)
    named = set()
    for line in lines + re.findall(r"`qrchub ([^`]+)`", FENCED.sub("", MANUAL)):
        command, words = COMMANDS, line.split()
        while words and words[0][0].isalpha() and subcommands(command):
            assert words[0] in subcommands(command), line
            named.add(command := subcommands(command)[words.pop(0)])
        options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", line)) <= {"--help", *options}, line
    every = subcommands(COMMANDS) | subcommands(subcommands(COMMANDS)["members"])
    assert [name for name, command in every.items() if command not in named] == []


def subcommands(command: Any) -> dict[str, Any]:
    return getattr(command, "commands", {})


def test_the_references_leave_out_no_setting_route_or_call(service: Service) -> None:
    settings = {
        f"{kind.model_config['env_prefix']}{name}".upper()
        for kind in (ClientSettings, ServiceSettings, IbmSettings)
        for name in kind.model_fields
    }
    assert set(re.findall(r"QRCHUB_\w*[A-Z]\b", MANUAL)) == {*settings, "QRCHUB_DATASETS_DIR"}
    paths = service.http.get("/openapi.json").json()["paths"]
    wanted = {part for path in paths for part in re.findall(r"/[\w-]+", path)}
    kinds = (qrchub.Client, qrchub.Job, Members)
    wanted |= {f".{name}" for kind in kinds for name in vars(kind) if name[0] != "_"}
    references = PAGES["docs/interfaces.md"] + PAGES["docs/page.md"]
    assert wanted - set(re.findall(r"[/.][\w-]+", references)) == set()


def anchors(text: str) -> set[str]:
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", text), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_links_lead_somewhere_and_the_readme_to_every_page() -> None:
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", text)):
            target = (ROOT / page).parent / path if path else ROOT / page
            assert target.exists(), f"{page}: {path}"
            assert not anchor or anchor in anchors(target.read_text("utf-8")), f"{page}: #{anchor}"
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]
