"""HTTP to one server. Exceptions of httpx are converted to qrchub's here."""

import re
import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
import tenacity
from pydantic import ValidationError

from qrchub import errors
from qrchub.data_dir import DataDir
from qrchub.environment import read_settings
from qrchub.errors import ApiError, ServerUnavailable
from qrchub_store.records import Problem
from qrchub_store.settings import ClientSettings

Content = bytes | Callable[[], Iterable[bytes]] | None
"""A body, or a function that streams it from its start each time that it is sent."""

JSON = {"Content-Type": "application/json"}

_ERRORS = {
    401: errors.Unauthorized,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    413: errors.InvalidInput,
    422: errors.InvalidInput,
    429: errors.OverLimit,
}
RETRY_SECONDS = 0.5
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Address(NamedTuple):
    url: str
    token: str | None
    data_dir: Path | None = None
    """Where it was found, if it is this user's local server."""


def path_to(*parts: str) -> str:
    # Dots are escaped too, since a part such as ".." would change the path.
    escaped = (quote(part, safe="", errors="replace").replace(".", "%2E") for part in parts)
    return "/v1/" + "/".join(escaped)


def locate(url: str | None, token: str | None) -> Address:
    """Fill in the URL and token. The local server's token goes to no other address."""
    settings = read_settings(ClientSettings)
    url = url or settings.url
    if settings.token:
        token = token or settings.token.get_secret_value()
    if url and token:
        return Address(url, token)
    local = DataDir(settings.data_dir).running_server()
    if local and not local.temporary and local.is_at(url or local.url):
        # Not `url`: another program could listen on the other address of "localhost".
        return Address(local.url, token or local.token, settings.data_dir)
    if url:
        return Address(url, None)
    raise ServerUnavailable(
        f"No server is running for {settings.data_dir}. Start `qrchub serve`, or set QRCHUB_URL."
    )


class Connection:
    def __init__(self, found: Address, transport: httpx.BaseTransport | None) -> None:
        url, token, self._data_dir = found
        self.url, self._was_disconnected = url, False
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise ServerUnavailable(f"{url!r} is not a URL such as http://127.0.0.1:8000.")
        local = address.host in _LOOPBACK
        self._http = httpx.Client(
            base_url=address,
            headers={b"Authorization": f"Bearer {token}".encode()} if token else None,
            timeout=httpx.Timeout(300, connect=10),
            transport=transport,
            # Loading the authorities' certificates is slow. This context trusts no server at all.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if address.scheme == "http" else True,
            trust_env=not local,  # A proxy must not see a local server's token.
        )

    def call(
        self, method: str, path: str, retry_seconds: float = RETRY_SECONDS, **options: Any
    ) -> bytes:
        """Send a request that is safe to repeat, and retry if there is no answer."""
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(ServerUnavailable),
            wait=tenacity.wait_exponential(0.1, max=2),
            stop=tenacity.stop_after_delay(retry_seconds),
            reraise=True,
        )(self.call_once, method, path, **options)

    def call_once(self, method: str, path: str, **options: Any) -> bytes:
        with self.stream(method, path, **options) as pieces:
            return b"".join(pieces)

    @contextmanager
    def stream(
        self, method: str, path: str, content: Content = None, **options: Any
    ) -> Iterator[Iterator[bytes]]:
        """After a rate limit (429), wait and send again: the refused request had no effect."""
        if self._was_disconnected and self._data_dir:
            self._find_local_server_again(self._data_dir)
        try:
            while True:
                body = content() if callable(content) else content
                with self._http.stream(method, path, content=body, **options) as response:
                    if response.is_success:
                        yield self._body(response)
                        return
                    seconds = response.headers.get("Retry-After", "")
                    if response.status_code != 429 or not seconds.isdecimal():
                        raise _error_of(response)
                time.sleep(max(1, int(seconds)))
        except httpx.RequestError as error:
            self._was_disconnected = True
            raise ServerUnavailable(f"The server at {self.url} does not answer: {error}") from error

    def close(self) -> None:
        self._http.close()

    def _body(self, response: httpx.Response) -> Iterator[bytes]:
        try:
            yield from response.iter_bytes()
        except httpx.RemoteProtocolError:
            # A server can only cut a download off. Asked for the rest, it gives the cause.
            if response.headers.get("Accept-Ranges") == "bytes":
                part = re.match(r"bytes (\d+)", response.headers.get("Content-Range", ""))
                rest = f"bytes={int(part[1] if part else 0) + response.num_bytes_downloaded}-"
                with self._http.stream("GET", response.url, headers={"Range": rest}) as again:
                    if not again.is_success:
                        raise _error_of(again) from None
            raise

    def _find_local_server_again(self, data_dir: Path) -> None:
        """The server may have a new port after a restart, and another program the old one."""
        local = DataDir(data_dir).running_server()
        if local is None or local.temporary:
            raise ServerUnavailable(f"The server for {data_dir} has stopped.")
        self.url, self._was_disconnected = local.url, False
        self._http.base_url = httpx.URL(local.url)


def _error_of(response: httpx.Response) -> ApiError | ServerUnavailable:
    status = response.status_code
    try:
        problem = Problem.model_validate_json(response.read())
        detail, fields = problem.detail, problem.errors
    except ValidationError:
        detail, fields = f"{response.url} answered {status} {response.reason_phrase}.", []
    if status in (502, 503, 504):
        return ServerUnavailable(detail)
    return _ERRORS.get(status, ApiError)(detail, status, fields)
