"""Parts of an array's file."""

import pytest

from support.service import FEATURES


@pytest.fixture(scope="module")
def array(service):
    """Its path and its file, which is stored as a header and several chunks."""
    spec = FEATURES | {"data": {"system": "lorenz63"}, "reservoir": {"qubits": 7}, "steps": 6000}
    path = f"/v1/jobs/{service.client.run(spec).id}/arrays/states"
    whole = service.http.get(path)
    assert whole.headers["Accept-Ranges"] == "bytes" and len(whole.content) > 5 * 2**20
    return path, whole.content


def test_a_range_gives_those_bytes(service, array):
    path, whole = array
    edges = [0, 5, 127, 128, 2**20 + 127, 2**20 + 128, 5 * 2**20 + 200, len(whole) - 1]
    asked = {f"{a}-{b}": slice(a, b + 1) for a in edges for b in edges if 0 <= b - a < 2**21}
    asked |= {"200-": slice(200, None), "-10": slice(-10, None), f"0-{10**20}": slice(None)}
    for text, wanted in asked.items():
        response = service.http.get(path, headers={"Range": f"bytes={text}"})
        span = range(len(whole))[wanted]
        assert (response.status_code, response.content == whole[wanted]) == (206, True), text
        assert response.headers["Content-Range"] == f"bytes {span[0]}-{span[-1]}/{len(whole)}"


def test_other_ranges_are_refused_or_ignored(service, array):
    path, whole = array
    for text in (f"{len(whole)}-", "-0"):
        response = service.http.get(path, headers={"Range": f"bytes={text}"})
        assert response.status_code == 416
        assert response.headers["Content-Range"] == f"bytes */{len(whole)}"
    ignored = [{"Range": text} for text in ("bytes=5-1", "bytes=0-1,4-5", "bytes=-", "rows=1-2")]
    for headers in (*ignored, {"Range": "bytes=0-1", "If-Range": '"another"'}):
        response = service.http.get(path, headers=headers)
        assert (response.status_code, len(response.content)) == (200, len(whole))
