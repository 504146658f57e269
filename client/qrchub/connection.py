"""HTTP to one server. Foreign exceptions become our own here."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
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
_SHORT_PATIENCE_SECONDS = 0.5
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Address(NamedTuple):
    url: str
    token: str | None
    data_dir: Path | None = None
    """Where it was found, if it is this user's local server."""


class _Throttled(ServerUnavailable):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def path_to(*parts: str) -> str:
    # Dots are escaped too, or else a part such as ".." would change the path.
    escaped = (quote(part, safe="", errors="replace").replace(".", "%2E") for part in parts)
    return "/v1/" + "/".join(escaped)


def locate(url: str | None, token: str | None) -> Address:
    """Fill in the URL and token. The local server's token goes to no other address."""
    settings = read_settings(ClientSettings)
    url = url or settings.url
    if url and settings.token:
        token = token or settings.token.get_secret_value()
    if url and token:
        return Address(url, token)
    local = DataDir(settings.data_dir).running_server()
    if local and not local.temporary:
        # Another program could listen on the other address that "localhost" stands for.
        asked = (url or local.url).rstrip("/").replace("//localhost:", "//127.0.0.1:", 1)
        if asked == local.url:
            return Address(local.url, token or local.token, settings.data_dir)
    if url:
        return Address(url, None)
    raise ServerUnavailable(
        f"No server is running for {settings.data_dir}. Start `qrchub serve`, or set QRCHUB_URL."
    )


class Connection:
    def __init__(self, found: Address, transport: httpx.BaseTransport | None) -> None:
        url, token, self._data_dir = found
        self.url, self._has_broken = url, False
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
            trust_env=not local,  # A proxy must not see a local server's token.
        )

    def call(
        self, method: str, path: str, patience: float = _SHORT_PATIENCE_SECONDS, **options: Any
    ) -> bytes:
        """Make a request that is safe to repeat. It is tried for `patience` seconds if the server
        does not answer, and for as long as the limit on the rate of requests requires."""

        def throttled(state: tenacity.RetryCallState) -> float:
            return getattr(state.outcome and state.outcome.exception(), "seconds", 0)

        backoff = tenacity.wait_exponential(0.1, max=2)
        stop = tenacity.stop_after_delay(patience)
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(ServerUnavailable),
            wait=lambda state: throttled(state) or backoff(state),
            stop=lambda state: not throttled(state) and stop(state),
            reraise=True,
        )(self.call_once, method, path, **options)

    def call_once(self, method: str, path: str, **options: Any) -> bytes:
        with self.stream(method, path, **options) as pieces:
            return b"".join(pieces)

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[Iterator[bytes]]:
        if self._has_broken and self._data_dir:
            self._find_local_server_again(self._data_dir)
        try:
            request = self._http.build_request(method, path, **options)
            with closing(self._http.send(request, stream=True)) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response.iter_bytes()
        except httpx.RequestError as error:
            self._has_broken = True
            raise ServerUnavailable(f"The server at {self.url} does not answer: {error}") from error

    def close(self) -> None:
        self._http.close()

    def _find_local_server_again(self, data_dir: Path) -> None:
        """It may be back on another port, and a stranger may have taken the old one."""
        local = DataDir(data_dir).running_server()
        if local is None or local.temporary:
            raise ServerUnavailable(f"The server for {data_dir} has stopped.")
        self.url, self._http.base_url, self._has_broken = local.url, httpx.URL(local.url), False


def _refusal(response: httpx.Response) -> ApiError | ServerUnavailable:
    status = response.status_code
    try:
        problem = Problem.model_validate_json(response.read())
        detail, fields = problem.detail, problem.errors
    except ValidationError:
        detail, fields = f"{response.url} answered {status} {response.reason_phrase}.", []
    if status in (502, 503, 504):
        return ServerUnavailable(detail)
    if status == 429 and (seconds := response.headers.get("Retry-After", "")).isdigit():
        return _Throttled(detail, max(1, int(seconds)))
    return _ERRORS.get(status, ApiError)(detail, status, fields)
