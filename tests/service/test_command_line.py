"""The commands that use a server."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from qrchub import InvalidInput, ReadOptions, cli
from qrchub.cli.output import table
from qrchub.reproductions import BY_NAME
from qrchub.reproductions.reproduction import Reproduction, Row
from support.commands import Commands
from support.service import ENDLESS, FEATURES, SMALL, STABILITY, Service
from support.waiting import eventually


@pytest.fixture(scope="module")
def mode() -> str:
    return "embedded"


@dataclass(frozen=True)
class Finished:
    code: object
    out: str
    err: str


Qrchub = Callable[..., Finished]


@pytest.fixture
def qrchub(
    service: Service,
    monkeypatch: pytest.MonkeyPatch,
    capsys: pytest.CaptureFixture[str],
    tmp_path: Path,
) -> Qrchub:
    """Runs a command in this process. A dict among its arguments is passed as a JSON file."""
    monkeypatch.setenv("QRCHUB_DATA_DIR", str(service.settings.data_dir))
    monkeypatch.setenv("COLUMNS", "200")
    # A daemon's handlers would outlive the command, and log to a capture that has been closed.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("qrchub_worker.logs.start", lambda _: None)
    monkeypatch.chdir(tmp_path)

    def as_word(argument: str | dict[str, Any]) -> str:
        if isinstance(argument, str):
            return argument
        Path("spec.json").write_text(json.dumps(argument))
        return "spec.json"

    def run(*arguments: str | dict[str, Any]) -> Finished:
        monkeypatch.setattr(sys, "argv", ["qrchub", *map(as_word, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return Finished(ended.value.code, *capsys.readouterr())

    return run


def test_a_wide_table_comes_in_parts_with_its_numbers_whole(capsys, monkeypatch) -> None:
    monkeypatch.setenv("COLUMNS", "40")
    numbers = [f"-0.000{n}234" for n in range(1, 9)]
    table(["point", *"abcdefgh"], [["first", *numbers]])
    printed = capsys.readouterr().out
    assert [word for word in printed.split() if word.startswith("-")] == numbers
    assert printed.count("first") == 4 and max(map(len, printed.splitlines())) <= 40


def test_the_demo_sets_the_inferred_spectrum_beside_the_true_one(qrchub: Qrchub) -> None:
    demo = qrchub("demo")
    assert demo.code == 0
    (line,) = [line for line in demo.out.splitlines() if line.strip().startswith("λ3")]
    _, inferred, _, _, true, *_ = line.split()
    assert [float(inferred), float(true)] == pytest.approx([-14.57] * 2, abs=0.3)
    for heading in ("Kaplan-Yorke", "prediction time", "Verdict"):
        assert heading in demo.out


def test_json_is_what_rest_gives(qrchub: Qrchub, service: Service) -> None:
    job = json.loads(qrchub("run", STABILITY, "--json").out)
    assert job == service.http.get(f"/v1/jobs/{job['id']}").json()
    assert json.loads(qrchub("show", job["id"], "--json").out) == job
    assert json.loads(qrchub("jobs", "--json", "--limit", "1").out)[0]["id"] == job["id"]
    assert job["id"] in qrchub("jobs").out


def test_every_kind_has_a_readable_report(qrchub: Qrchub, service: Service) -> None:
    model = service.client.run(STABILITY).id
    leaks = {"reservoir.leak": [0.5, 1]}
    for spec, words in [
        (FEATURES, "states (3×4)"),
        (SMALL | {"kind": "forecast"}, "Lyapunov times"),
        ({"kind": "predict", "model": model, "steps": 5}, "predictions (5×3)"),
        ({"kind": "jacobians", "model": model}, "closed_loop (1×32×32)"),
        (SMALL | {"kind": "cle_sweep", "grid": leaks}, "−∞"),
        ({"kind": "sweep", "base": STABILITY, "grid": {"data.dt": [0.01, 0.5]}}, "1 failed"),
    ]:
        report = qrchub("run", spec)
        assert (report.code, words in report.out) == (0, True), report
    assert "1 of 2" in report.err


def test_a_data_file_keeps_the_other_fields_of_data(qrchub: Qrchub) -> None:
    Path("series.csv").write_text("a,b\n1,5\n3,2\n2,9\n")
    base = FEATURES | {"data": {"system": "lorenz63", "seed": 1, "columns": ["b"], "dt": 0.5}}
    sweep = {"kind": "sweep", "base": base, "grid": {"seed": [1]}}

    single = json.loads(qrchub("run", base, "--data", "series.csv", "--json").out)
    swept = json.loads(qrchub("run", sweep, "--data", "series.csv", "--json").out)

    for data in (single["spec"]["data"], swept["spec"]["base"]["data"]):
        assert (data["columns"], data["dt"], "dataset" in data) == (["b"], 0.5, True)


def test_failures_give_the_cause_and_a_non_zero_exit(qrchub: Qrchub) -> None:
    Path("broken.json").write_text("{")
    Path("list.json").write_text("[]")
    for arguments, cause in [
        (["run", "broken.json"], "JSON"),
        (["run", "list.json"], "list"),
        (["run", "missing.json"], "missing.json"),
        (["run", STABILITY | {"sedes": 1}], "seeds"),
        (["show", "unknown"], "'unknown'"),
        (["worker"], "QRCHUB_DATABASE_URL"),
        (["serve", "--port", "0"], "QRCHUB_DATA_DIR"),
    ]:
        failure = qrchub(*arguments)
        assert (failure.code != 0, failure.out, cause in failure.err) == (True, "", True), failure

    failed = qrchub("run", STABILITY | {"data": {"system": "lorenz63", "dt": 0.5}}, "--json")
    assert (failed.code, json.loads(failed.out)["state"]) == (1, "failed")


def test_a_bad_setting_is_named_without_its_value(
    qrchub: Qrchub, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("QRCHUB_DATABASE_URL", "postgresql://ada:hunter2@127.0.0.1:1/qrchub")
    failure = qrchub("serve")
    assert "QRCHUB_BROKER_URL" in failure.err
    assert "hunter2" not in failure.err


def test_cancel_and_download(qrchub: Qrchub, service: Service) -> None:
    assert "cancelled" in qrchub("cancel", service.client.submit(ENDLESS).id).out
    job = service.client.run(FEATURES)
    assert qrchub("download", job.id, "states").code == 0
    np.testing.assert_array_equal(np.load("states.npy"), job.array("states"))
    assert "exists" in qrchub("download", job.id, "states").err


def test_options_for_reading_are_the_same_everywhere(qrchub: Qrchub, service: Service) -> None:
    Path("a.txt").write_text("Run 5\n01/02/2024;1,5\n02/02/2024;-9\n04/02/2024;0,5\n05/02/2024;2\n")
    assert "date_format" in qrchub("upload", "a.txt").err
    flags = ["--date-format", "%d/%m/%Y", "--names", "day,x", "--missing", "-9", "--header", "none"]
    flags += ["--skip-lines", "1"]
    options = ReadOptions(
        date_format="%d/%m/%Y", names=["day", "x"], missing=[-9], header="none", skip_lines=1
    )
    by_sdk = service.client.upload("a.txt", options=options)
    query = options.model_dump(exclude_defaults=True)
    by_rest = service.http.post("/v1/datasets", params=query, content=Path("a.txt").read_bytes())
    for reply in (json.loads(qrchub("upload", "a.txt", "--json", *flags).out), by_rest.json()):
        assert reply["first_rows"] == by_sdk.first_rows == [[1.5], [None], [0.5], [2]]
        assert reply["sha256"] == by_sdk.sha256
    assert service.client.upload("a.txt", options=query | {"dt": 2}).sha256 != by_sdk.sha256

    shown = " ".join(qrchub("upload", "a.txt", *flags).out.split())
    for fact in (
        "2024-02-01 to 2024-02-05",
        "step 1 day Missing",
        "cells 1 in x",
        "Gaps 1",
        "2024-02-01 1.5 2024-02-02 NaN",
    ):
        assert fact in shown
    Path("b.txt").write_text("3,14\n2,72\n1,41\n")
    assert qrchub("run", FEATURES, "--data", "b.txt").code == 1
    assert qrchub("run", FEATURES, "--data", "b.txt", "--decimal", ",").code == 0


def test_a_wrong_option_for_reading_is_named(qrchub: Qrchub, service: Service) -> None:
    Path("a.csv").write_text("x\n1\n3\n2\n")
    assert "--skip-lines" in qrchub("upload", "a.csv", "--skip-lines", "many").err
    assert "--data" in qrchub("run", FEATURES, "--dt", "1").err
    for name, value in {"missing": ["x"], "header": 0, "seperator": ";"}.items():
        with pytest.raises(InvalidInput) as refusal:
            service.client.upload("a.csv", options={name: value})
        assert refusal.value.problems[0].field == name


def test_users_text_stays_text(qrchub: Qrchub) -> None:
    Path("[bold]x.csv").write_text("[red]a[/red],:smile:\n1,5\n3,2\n2,9\n")
    assert "[red]a[/red], :smile:" in qrchub("upload", "[bold]x.csv").out
    assert "[bold]x.csv" in qrchub("datasets").out
    refusal = qrchub("run", FEATURES | {"\x1b[2J[/b]": 1}).err
    assert "\x1b" not in refusal
    assert r"\x1b[2J[/b]" in refusal


@pytest.fixture
def tiny_paper(monkeypatch: pytest.MonkeyPatch) -> None:
    def sized(rows: int) -> dict[str, dict[str, Any]]:
        return {"states": {"kind": "features", "data": {"values": list(range(rows))}}}

    def compare(jobs: Any) -> list[Row]:
        return [Row("Rows driven", 50, jobs["states"].result.steps, 0.25)]

    paper = Reproduction("tiny", "A tiny table", sized(5), sized(50), compare)
    monkeypatch.setitem(BY_NAME, "tiny", paper)


@pytest.mark.usefixtures("tiny_paper")
def test_a_reproduction_runs_at_the_size_asked_for(qrchub: Qrchub) -> None:
    quick = qrchub("reproduce", "tiny")
    assert "Rows driven 50 5 0.25" in " ".join(quick.out.split())
    report = Path(quick.err.rpartition("Report: ")[2].strip()).read_text("utf-8")
    assert "<td>Rows driven</td>" in report and "<img" in report
    full = json.loads(qrchub("reproduce", "tiny", "--full", "--json").out)
    assert full["rows"] == [{"what": "Rows driven", "paper": 50, "ours": 50, "spread": 0.25}]
    assert qrchub("show", full["jobs"]["states"]).code == 0


@pytest.mark.usefixtures("tiny_paper")
def test_reproductions_are_listed_for_no_name_or_a_wrong_one(qrchub: Qrchub) -> None:
    unnamed, wrong = qrchub("reproduce"), qrchub("reproduce", "tinny")
    assert (unnamed.code, wrong.code) == (0, 1)
    assert "A tiny table" in unnamed.out
    assert "A tiny table" in wrong.out
    assert "'tinny'" in wrong.err


@pytest.mark.parametrize(
    ("name", "what", "expected", "tolerance"),
    [
        ("table-4", "λ3, RF-QRC", -14.57, 0.3),
        ("table-5", "Lorenz-96, D=10, tuned (2 of 2 kept)", 6.5, 0.13),
        ("figure-3", "unstable-neutral: Wasserstein distance", 0, 2),
        ("figure-4", "unstable-neutral: share under 20°, RF-QRC", 0.34, 0.03),
        ("figure-5", "tuned: λ20", -4.74, 0.5),
        ("figure-6", "leak 0.05: λ3", -5.129, 0.001),
        ("figure-7", "QRC, leak 0.6: max CLE", -81, 4),
        ("figure-8", "shots 50000, leak 0.1: λ1", 0.85, 0.15),
        ("figure-10", "amplitude_damping, p 0.1, leak 0.1: error in λ1", 0, 0.1),
        ("figure-11", "leak 0.02: λ10", -2.02, 0.001),
        ("figure-12", "leak 0.2: λ3", -14.57, 0.3),
    ],
)
def test_the_first_papers_reproductions_at_the_quick_size(
    qrchub: Qrchub, name: str, what: str, expected: float, tolerance: float
) -> None:
    rows = json.loads(qrchub("reproduce", f"ahmed-{name}", "--json", "--no-report").out)["rows"]
    (row,) = [row for row in rows if row["what"] == what]
    assert row["ours"] == pytest.approx(expected, abs=tolerance)


def test_with_a_server_run_loads_no_science_and_its_report_gets_figures(
    service: Service, tmp_path: Path
) -> None:
    (spec := tmp_path / "spec.json").write_text(json.dumps(FEATURES))
    commands = Commands(service.settings)
    commands.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    done = commands.run_in_new_interpreter("run", spec, "reservoir.qubits=3")
    job = service.client.job(done.stdout.split()[1])
    report = service.settings.default_report(job.id)
    assert job.id in report.read_text("utf-8")
    assert job.verdict in done.stdout
    assert "qrchub.client" in done.stderr
    assert not [name for name in ("numpy", "qrchub_core.kinds.") if name in done.stderr]
    assert b"<img" in job.report_html() and b"<img" not in job.report_html(figures=False)
    eventually(lambda: report.read_bytes() == job.report_html())


@pytest.mark.parametrize("note", ["short", "two\nlines", "many words " * 20])
def test_a_tables_rows_stay_together_whether_or_not_a_cell_wraps(
    note: str, capsys: pytest.CaptureFixture[str]
) -> None:
    table(["row", "note", "twice"], ([row, note, 2 * row] for row in range(3)))
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    numbers = [[word for word in line if word.isdecimal()] for line in lines]
    assert list(filter(None, numbers)) == [["0", "0"], ["1", "2"], ["2", "4"]]
    first_words = [line[1] for line in lines if line and line[0].isdecimal()]
    assert first_words == [note.split()[0]] * 3
