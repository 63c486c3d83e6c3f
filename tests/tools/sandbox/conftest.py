import threading
import uuid
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import docker
import pytest

from tests.support.sandboxes import ISOLATING_NAMES, SANDBOX_NAMES, opened_sandbox, remove_containers, require_docker


def _leaving_nothing(name):
    installation = f"test-{uuid.uuid4().hex}"
    with opened_sandbox(name, installation=installation, pool_size=4) as sandbox:
        yield sandbox
    assert remove_containers(name, installation) == 0


@pytest.fixture(scope="module", params=SANDBOX_NAMES)
def sandbox(request):
    yield from _leaving_nothing(request.param)


@pytest.fixture(scope="module", params=ISOLATING_NAMES)
def isolated(request):
    yield from _leaving_nothing(request.param)


@pytest.fixture(scope="module")
def bare():
    """For what a harness does, which is the same in every sandbox."""
    yield from _leaving_nothing("none")


class _Site(ThreadingHTTPServer):
    """A web server on loopback that answers with the request's method, path and body. `/to/URL` redirects."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Answer)
        self.port = self.server_address[1]
        self.authority = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.authority}"
        self.paths = []


class _Answer(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.paths.append(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = f"{self.command} {self.path} ".encode() + sent
        self.send_response(302 if self.path.startswith("/to/") else 200)
        self.send_header("Location", self.path.removeprefix("/to/"))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def make_site():
    def make(tls=None):
        site = stack.enter_context(_Site())
        if tls:
            site.socket = tls.wrap_socket(site.socket, server_side=True)
            site.url = f"https://localhost:{site.port}"
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(site.shutdown)
        return site

    with ExitStack() as stack:
        yield make


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def engine():
    """A client of the Docker engine."""
    require_docker()
    with closing(docker.from_env()) as client:
        yield client
