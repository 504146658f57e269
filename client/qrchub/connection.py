"""HTTP to one server. Foreign exceptions become our own here."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import httpx
from pydantic import ValidationError

from qrchub.data_dir import DataDir
from qrchub.environment import read_settings
from qrchub.errors import ApiError, InvalidInput, NotFound, ServerUnavailable, Unauthorized
from qrchub_store.records import Problem
from qrchub_store.settings import ClientSettings

JSON = {"Content-Type": "application/json"}

_ERRORS = {401: Unauthorized, 404: NotFound, 413: InvalidInput, 422: InvalidInput}
_RETRY_PAUSES = (0.1, 0.5)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def locate(url: str | None, token: str | None) -> tuple[str, str | None]:
    """Fill in the URL and token. The local server's token goes to no other address."""
    settings = read_settings(ClientSettings)
    url = url or settings.url
    if url and settings.token:
        token = token or settings.token.get_secret_value()
    if url and token:
        return url, token
    local = DataDir(settings.data_dir).running_server()
    if local and not local.temporary:
        # Another program could listen on the other address that "localhost" stands for.
        asked = (url or local.url).rstrip("/").replace("//localhost:", "//127.0.0.1:", 1)
        if asked == local.url:
            return local.url, token or local.token
    if url:
        return url, None
    raise ServerUnavailable(
        f"No server is running for {settings.data_dir}. Start `qrchub serve`, or set QRCHUB_URL."
    )


class Connection:
    def __init__(self, url: str, token: str | None, transport: httpx.BaseTransport | None) -> None:
        self.url = url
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

    def call(self, method: str, path: str, **options: Any) -> bytes:
        """Make a request that is safe to repeat, trying again if the connection breaks."""
        for pause in _RETRY_PAUSES:
            try:
                return self.call_once(method, path, **options)
            except ServerUnavailable:
                time.sleep(pause)
        return self.call_once(method, path, **options)

    def call_once(self, method: str, path: str, **options: Any) -> bytes:
        with self.stream(method, path, **options) as pieces:
            return b"".join(pieces)

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[Iterator[bytes]]:
        try:
            request = self._http.build_request(method, path, **options)
            with closing(self._http.send(request, stream=True)) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response.iter_bytes()
        except httpx.RequestError as error:
            raise ServerUnavailable(f"The server at {self.url} does not answer: {error}") from error

    def close(self) -> None:
        self._http.close()


def _refusal(response: httpx.Response) -> ApiError | ServerUnavailable:
    status = response.status_code
    try:
        problem = Problem.model_validate_json(response.read())
        detail, fields = problem.detail, problem.errors
    except ValidationError:
        detail, fields = f"{response.url} answered {status} {response.reason_phrase}.", []
    if status in (502, 503, 504):
        return ServerUnavailable(detail)
    return _ERRORS.get(status, ApiError)(detail, status, fields)
