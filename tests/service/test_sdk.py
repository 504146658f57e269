"""The SDK, against an embedded service."""

import itertools
import math
import stat
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import xarray as xr
from threadpoolctl import threadpool_limits

import qrchub
from qrchub import Client
from qrchub.data_dir import DataDir, LocalServer
from qrchub_core.runs import local
from support.service import ENDLESS, FEATURES, SMALL, STABILITY, Service


@pytest.fixture(scope="module")
def mode() -> str:
    return "embedded"


def test_a_spec_object_gives_the_librarys_result_and_arrays(service: Service) -> None:
    job = service.client.run(qrchub.StabilitySpec(**SMALL))
    with threadpool_limits(1):
        expected = local.run(STABILITY)

    assert isinstance(job.result, qrchub.StabilityResult)
    assert job.result == expected.result
    assert job.result.max_cle == -math.inf
    assert job.spec == qrchub.StabilitySpec(**SMALL)
    assert {array.name for array in job.arrays} == set(expected.arrays)
    for name, array in expected.arrays.items():
        np.testing.assert_array_equal(job.array(name), array, strict=True)


def test_a_stored_model_predicts_as_in_the_library(service: Service) -> None:
    trained = service.client.run(STABILITY)
    spec = qrchub.PredictSpec(model=trained.id, steps=20)
    with threadpool_limits(1):
        expected = local.run(spec, models={trained.id: local.run(STABILITY)})
    predictions = service.client.run(spec).array("predictions")
    np.testing.assert_array_equal(predictions, expected.arrays["predictions"])


def test_an_array_is_uploaded_as_the_data(service: Service) -> None:
    series = np.random.default_rng(0).random((2, 40)).T
    expected = local.run(FEATURES | {"data": {"values": series}}).arrays["states"]
    for job in (
        service.client.run(FEATURES, data=series),
        service.client.run(FEATURES | {"data": series, "seed": np.int64(0)}),
        service.client.run(FEATURES, data=service.client.upload(series)),
    ):
        assert isinstance(job.spec.data, qrchub.DatasetData)
        np.testing.assert_array_equal(job.array("states"), expected)


def test_gaps_in_inline_values_and_xarray_objects_reach_the_server(service: Service) -> None:
    series = np.random.default_rng(0).random((40, 2))
    series[7, 1] = np.nan
    with pytest.warns(UserWarning, match="row 7"):
        expected = service.client.run(FEATURES, data=series).array("states")
    for job in (
        service.client.run(FEATURES | {"data": {"values": series.tolist()}}),
        service.client.run(FEATURES | {"data": qrchub.InlineData(values=series)}).rerun().wait(),
        service.client.run(FEATURES, data=xr.DataArray(series, dims=["time", "probe"])),
    ):
        np.testing.assert_array_equal(job.array("states"), expected)


def test_waiting_cancelling_and_listing(service: Service) -> None:
    job = service.client.submit(ENDLESS)
    with pytest.raises(qrchub.NotFinished):
        job.wait(timeout=0.05)
    # A small job gets in between the sweep's units.
    small = service.client.run(FEATURES)
    assert job.refresh().state == "running"

    assert job.cancel().state == "cancelled"
    with pytest.raises(qrchub.JobFailed, match="cancelled"):
        _ = service.client.job(job.id).result
    assert [listed.id for listed in service.client.jobs()][:2] == [small.id, job.id]


def test_a_listing_goes_on_past_the_first_page(service: Service) -> None:
    uploaded = {service.client.upload(np.array([1, 3, n])).id for n in range(55)}
    assert uploaded <= {dataset.id for dataset in service.client.datasets()}


def test_errors_are_the_clients_own(service: Service, tmp_path: Path) -> None:
    client = service.client
    with pytest.raises(qrchub.InvalidInput) as refusal:
        client.submit(STABILITY | {"ridge": math.nan})
    assert [problem.field for problem in refusal.value.problems] == ["ridge"]
    with pytest.raises(qrchub.JobFailed, match="dt"):
        client.run(STABILITY | {"data": {"system": "lorenz63", "dt": 0.5}})
    for job_id in ("unknown", "..", "a/b", ""):
        with pytest.raises(qrchub.NotFound):
            client.job(job_id)
    for source in (tmp_path / "missing.csv", np.array([object()])):
        with pytest.raises(qrchub.InvalidInput):
            client.upload(source)
    for spec in ({"data": object()}, {"kind": "\ud800"}, {"\ud800": 1}):
        with pytest.raises(qrchub.InvalidInput):
            client.submit(spec)
    with Client(service.url, "wrong") as stranger, pytest.raises(qrchub.Unauthorized):
        stranger.job("any")


def test_a_submission_whose_reply_is_lost_makes_one_job(service: Service) -> None:
    replies = []

    def lose_first_reply(request: httpx.Request) -> httpx.Response:
        replies.append(service.http.send(request))
        if len(replies) == 1:
            raise httpx.ReadError("reset")
        return httpx.Response(202, content=replies[-1].content)

    token = service.http.headers["Authorization"].split()[1]
    with Client(service.url, token, transport=httpx.MockTransport(lose_first_reply)) as client:
        assert client.submit(FEATURES).id == replies[0].json()["id"]


def test_every_kind_of_call_waits_out_the_rate_limit(
    service: Service, monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    turns, waits = itertools.cycle([True, False]), []

    class RefusingEveryOther(httpx.HTTPTransport):
        def handle_request(self, request: httpx.Request) -> httpx.Response:
            if next(turns):
                list(request.stream)
                return httpx.Response(429, headers={"Retry-After": "7"})
            return super().handle_request(request)

    monkeypatch.setattr("qrchub.connection.time", SimpleNamespace(sleep=waits.append))
    np.save(tmp_path / "wave.npy", wave := np.sin(np.arange(50.0)))
    job_id, token = service.client.run(FEATURES).id, service.http.headers["Authorization"][7:]
    with Client(service.url, token, transport=RefusingEveryOther()) as client:
        assert [client.upload(source).rows for source in (wave, tmp_path / "wave.npy")] == [50, 50]
        job = client.job(job_id)
        assert job.array("states").shape == (3, 4)
        job.delete()
    assert waits == [7] * 5


def test_the_local_token_is_found_and_goes_nowhere_else(
    service: Service, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("QRCHUB_DATA_DIR", str(service.settings.data_dir))
    for url in (None, service.url.replace("127.0.0.1", "localhost")):
        with Client(url) as client:
            assert client.run(FEATURES).state == "succeeded"
    for name in ("server.json", "token", "qrchub.sqlite"):
        assert stat.S_IMODE((service.settings.data_dir / name).stat().st_mode) == 0o600

    def elsewhere(request: httpx.Request) -> httpx.Response:
        assert "authorization" not in request.headers
        return httpx.Response(401)

    for url in (f"{service.url}/other", "http://127.0.0.1:1", "http://elsewhere.test"):
        with pytest.raises(qrchub.Unauthorized):
            Client(url, transport=httpx.MockTransport(elsewhere)).job("any")


def test_a_token_that_is_set_is_not_replaced_by_the_local_one(
    service: Service, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("QRCHUB_DATA_DIR", str(service.settings.data_dir))
    monkeypatch.setenv("QRCHUB_TOKEN", service.client.members.add("guest").token)
    with Client() as client:
        assert client.me().name == "guest"


def test_the_file_of_a_dead_server_is_not_trusted(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("QRCHUB_DATA_DIR", str(tmp_path))
    dead = LocalServer(url="http://127.0.0.1:1", token="secret", temporary=False)
    with DataDir(tmp_path).advertise(dead), pytest.raises(qrchub.ServerUnavailable, match="serve"):
        Client()


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (
            "import qrchub.cli; qrchub.cli.app(['--help'], standalone_mode=False)",
            {"numba", "scipy", "pandas", "celery", "sqlalchemy", "fastapi"},
        ),
        ("import qrchub.service.assembly, qrchub_api.app", {"numba", "scipy", "pandas"}),
    ],
)
def test_heavy_libraries_stay_unloaded(code: str, unwanted: set[str]) -> None:
    command = [sys.executable, "-c", f"{code}; import sys; print(); print(*sys.modules)"]
    loaded = subprocess.check_output(command, text=True).splitlines()[-1].split()
    assert "qrchub" in loaded
    assert unwanted.isdisjoint(loaded)


def test_a_download_that_breaks_off_leaves_the_earlier_file(
    service: Service, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    job, path = service.client.run(FEATURES), tmp_path / "states.npy"
    path.write_bytes(b"earlier")

    def cut_off(_: httpx.Response):
        yield b"\x93NUMPY"
        raise httpx.ReadError("the connection broke")

    with monkeypatch.context() as patch, pytest.raises(qrchub.ServerUnavailable):
        patch.setattr(httpx.Response, "iter_bytes", cut_off)
        job.download("states", path)

    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]
