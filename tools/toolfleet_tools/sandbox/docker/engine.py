"""The connection to the engine, and the two streams of a container."""

import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import docker
import urllib3
from docker.errors import DockerException
from docker.transport import UnixHTTPAdapter

from toolfleet_language.errors import UnavailableError
from toolfleet_tools.sandbox.sockets import hang_up

ENGINE_ERRORS = (DockerException, OSError, urllib3.exceptions.HTTPError)
"""Those of `requests` are all `OSError`s."""

_REQUEST_SECONDS = 60
_SILENCE_SECONDS = 10.0
_CONNECTIONS = 16
_PIECE_HEADER = struct.Struct(">4xI")


class _SharedConnections(UnixHTTPAdapter):
    """docker-py keeps a pool for each URL, and closes old pools under the threads that use them."""

    def get_connection(self, url: Any, proxies: Any = None) -> Any:
        return super().get_connection("http+docker://localhost", proxies)


@contextmanager
def reaching_engine() -> Iterator[None]:
    try:
        yield
    except ENGINE_ERRORS as error:
        raise UnavailableError(f"The Docker engine cannot be used: {explain(error)}") from error


def explain(error: BaseException) -> str:
    """The engine's own words, or else the first cause, without the layers that wrapped it."""
    while not getattr(error, "explanation", None) and (cause := error.__cause__ or error.__context__):
        error = cause
    return str(getattr(error, "explanation", None) or error)


def connect() -> docker.APIClient:
    api = docker.from_env(timeout=_REQUEST_SECONDS, max_pool_size=_CONNECTIONS).api
    adapter = api.get_adapter(api.base_url)
    if isinstance(adapter, UnixHTTPAdapter):
        adapter.close()
        shared = _SharedConnections(f"http+unix://{adapter.socket_path}", _REQUEST_SECONDS, max_pool_size=_CONNECTIONS)
        api.mount("http+docker://", shared)
        api.trust_env = False  # looking for proxy settings is most of what a request costs
    return api


class Stdin:
    """A container's stdin. The engine closes that for good as soon as any one who is attached to it hangs up."""

    def __init__(self, api: docker.APIClient, container_id: str) -> None:
        self._attachment: Any = api.attach_socket(container_id, {"stdin": 1, "stream": 1})
        self.socket: socket.socket = getattr(self._attachment, "_sock", self._attachment)
        self.socket.settimeout(_REQUEST_SECONDS)

    def close(self) -> None:
        hang_up(self.socket)
        with suppress(*ENGINE_ERRORS, ValueError):
            self._attachment._response.close()


class Log:
    """A container's output from its start. A reader of this, unlike one who is attached, cannot block it."""

    def __init__(self, api: docker.APIClient, container_id: str, *, follow: bool) -> None:
        # docker-py's own reader has no time-out, and inspects the container first.
        self._response = api.get(
            f"{api.base_url}/v{api.api_version}/containers/{container_id}/logs",
            params={"stdout": 1, "stderr": 1, "follow": int(follow)},
            stream=True,
            timeout=_SILENCE_SECONDS,
        )
        if not self._response.ok:
            with self._response:
                api._raise_for_status(self._response)  # type: ignore[attr-defined]

    def read(self) -> bytes:
        """The next piece, or nothing at the end. Raises after a long silence, so that a dead link is noticed."""
        while len(header := self._response.raw.read(_PIECE_HEADER.size)) == _PIECE_HEADER.size:
            if piece := self._response.raw.read(*_PIECE_HEADER.unpack(header)):
                return bytes(piece)
        return b""

    def interrupt(self) -> None:
        """Make a `read` in another thread end."""
        with suppress(OSError, ValueError, RuntimeError):  # it has ended already
            self._response.raw.shutdown()

    def close(self) -> None:
        self._response.close()
