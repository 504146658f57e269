"""A database, a temporary directory or a user's folder that has no space left."""

import errno
import json
import os
import shutil
import sys
import tempfile
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from qrchub import cli
from qrchub.errors import ApiError
from qrchub.service import assembly
from qrchub_api import readiness
from qrchub_core.atomic_file import atomic_write
from qrchub_store import arrays, tables
from qrchub_store.database import DiskFull, open_database, sqlite
from support.commands import Commands
from support.disks import full_postgres, limit_file_size
from support.forking import ForkedProcess
from support.inspection import row, rows
from support.rig import scripted_worker
from support.service import FEATURES, SMALL, rest, running_service

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /dev/full")


def test_a_result_that_does_not_fit_a_quota_fails_and_the_queue_moves(new_settings):
    with scripted_worker(new_settings("embedded")) as rig:
        slot = int(rig.warnings(rig.submit("succeed"))[0])
        limit_file_size(slot, 4 * 2**20)
        large, small = rig.submit("large"), rig.submit("succeed")
        assert "disk full" in rig.ended(large).error.lower()
        assert rig.ended(small).state == "succeeded"
        assert row(rig.database, large).attempt == 1


@pytest.mark.parametrize("script", ["large", "succeed"])
def test_a_result_that_does_not_fit_postgres_fails_and_the_queue_moves(script, new_settings):
    with scripted_worker(new_settings("shared")) as rig, full_postgres(rig.database, "chunks"):
        with_arrays, without = rig.submit(script), rig.submit("nothing")
        assert "disk full" in rig.ended(with_arrays).error.lower()
        assert rig.ended(without).state == "succeeded"
        assert rows(rig.database, tables.arrays) == []


def test_the_part_of_an_array_that_did_fit_is_freed_at_once(new_settings, monkeypatch):
    monkeypatch.setattr(sqlite, "_PRAGMAS", (*sqlite._PRAGMAS, "max_page_count = 400"))
    monkeypatch.setattr(arrays, "_CHUNKS_PER_WRITE", 2)
    with assembly.store(new_settings("embedded")) as (database, _):
        with pytest.raises(DiskFull):
            arrays.stage(database, "admin", {"8 MiB": np.ones(2**20)})
        assert arrays.stage(database, "admin", {"4 MiB": np.ones(2**19)})


def exceed_a_quota_and_continue(settings) -> None:
    arrays._CHUNKS_PER_WRITE = 2
    with assembly.store(settings) as (database, _):
        arrays.stage(database, "admin", {"8 MiB": np.ones(2**20)})
        database.compact()
        limit_file_size(os.getpid(), 12 * 2**20)
        with pytest.raises(DiskFull):
            arrays.stage(database, "admin", {"16 MiB": np.ones(2**21)})
        database.compact()
        assert settings.database.stat().st_size < 10 * 2**20
        arrays.stage(database, "admin", {"2 MiB": np.ones(2**18)})


def test_a_log_that_has_filled_the_quota_is_emptied(new_settings):
    process = ForkedProcess(partial(exceed_a_quota_and_continue, new_settings("embedded")))
    process.start()
    assert process.wait() == 0


@pytest.mark.parametrize("mode", ["embedded", "shared"])
def test_a_full_database_is_named_and_is_not_ready(mode, new_settings, monkeypatch):
    monkeypatch.setattr(readiness, "CACHE_SECONDS", 0)
    monkeypatch.setattr(readiness, "TIMEOUT_SECONDS", 60)
    settings = new_settings(mode, lease_seconds=1000)
    with (
        assembly.server(settings, runs="no jobs") as server,
        rest(server) as http,
        closing(open_database(settings.database)) as database,
    ):
        assert http.get("/readyz").json()["database"]
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**20))
        with full_postgres(database, "chunks") if settings.shared else nullcontext():
            refused = http.post("/v1/datasets?filename=a.csv", content=b"1\n2\n3\n")
            assert refused.status_code == 507 and refused.json()["type"].endswith("disk-full")
            assert http.get("/readyz").json()["cause"] == "disk-full"
            assert http.get("/v1/jobs").is_success


@pytest.fixture(scope="module")
def service(new_settings):
    with running_service(new_settings("embedded")) as service:
        yield service


@pytest.fixture(scope="module")
def job(service):
    return service.client.run(SMALL | {"kind": "forecast", "seeds": 1})


@pytest.mark.parametrize("size", [10, 2**22], ids=["fails when flushed", "fails when written"])
def test_a_full_temporary_directory_is_named(size, service, job, monkeypatch, tmp_path):
    (upload := tmp_path / "a.csv").write_bytes(b"1\n" * size)
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "TemporaryFile", partial(open, "/dev/full", "w+b"))
        for request in (
            partial(service.client.upload, upload),
            partial(service.client.import_model, upload),
            partial(job.save_model, tmp_path / "model.npz"),
        ):
            with pytest.raises(ApiError, match="temporary directory") as refused:
                request()
            assert refused.value.status == 507
    assert list(tmp_path.iterdir()) == [upload]


def command_on_a_full_disk(*arguments: str) -> None:
    limit_file_size(os.getpid(), 1000)
    sys.argv = ["qrchub", *arguments]
    cli.main()


def fails_on_a_full_disk(service, path, *arguments):
    """The command must name `path`, and leave the file of that name as it was."""
    path.parent.mkdir()
    path.write_text("as it was")
    with (log := path.parents[1] / "log").open("wb") as output:
        run = partial(command_on_a_full_disk, *map(str, arguments))
        process = ForkedProcess(run, Commands(service.settings).environment, output, output)
        process.start()
    assert process.wait() == 1
    said = "".join(log.read_text().split())
    assert str(path) in said and str(errno.EFBIG) in said and "Traceback" not in said
    assert path.read_text() == "as it was"


def test_circuits_are_exported_whole_or_not_at_all(service, tmp_path):
    job = service.client.submit(FEATURES | {"backend": {"name": "external"}}, np.sin(range(200)))
    (circuits,) = job.awaited_circuits()
    angles = tmp_path / "full" / f"{job.id}-0.csv"
    fails_on_a_full_disk(service, angles, "export-circuits", job.id, "-o", angles.parent)
    assert {each.read_text() for each in angles.parent.iterdir()} == {"as it was", circuits.qasm}


@pytest.mark.parametrize(
    "command", ["report", "export-model", "download forecast", "table forecast", "figure forecast"]
)
def test_a_command_on_a_full_disk_names_the_file_and_keeps_the_old_one(
    command, service, job, tmp_path
):
    path, (name, *more) = tmp_path / "full/old.svg", command.split()
    fails_on_a_full_disk(service, path, name, job.id, *more, "-o", path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("unnamed_files", [True, False])
def test_a_replaced_file_stays_private_and_leaves_no_draft(unnamed_files, tmp_path, monkeypatch):
    if not unnamed_files:
        monkeypatch.setattr("qrchub_core.atomic_file._OPEN_FILES", tmp_path / "none")
    (path := tmp_path / "file").touch(0o600)
    with atomic_write(path) as file:
        file.write(b"new")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_deleting_a_job_removes_its_default_report_only(service, tmp_path, monkeypatch):
    (spec := tmp_path / "spec.json").write_text(json.dumps(FEATURES))
    own = Commands(service.settings)
    for _ in range(2):
        assert own.run("run", spec).returncode == 0
    deleted, kept = sorted((service.settings.data_dir / "reports").iterdir())
    service.http.delete(f"/v1/jobs/{deleted.stem}").raise_for_status()  # As the page does.
    assert list(kept.parent.iterdir()) == [kept]

    # The user of a server on another machine has a data directory of their own.
    copy = Path(shutil.copytree(kept.parent, tmp_path / "reports")) / kept.name
    (chosen := tmp_path / kept.name).touch()
    monkeypatch.setenv("QRCHUB_DATA_DIR", str(tmp_path))
    service.client.job(kept.stem).delete()
    assert not copy.exists() and chosen.exists()
