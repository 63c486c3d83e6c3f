"""A tool's own `image`, pulled from a registry that the test runs on loopback."""

import gzip
import hashlib
import io
import json
import tarfile
import threading
import uuid
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePath

import docker
import pytest

from tests.support.sandboxes import CACHE_DIR, call, opened_sandbox, output_of, python, require_docker, typescript
from toolfleet_language.errors import InvalidError
from toolfleet_tools.sandbox.contract import Environment
from toolfleet_tools.sandbox.files import ROOT_LINKS, runtime_folder

MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def layer_without(*left_out):
    def keep(entry):
        return None if any(part.startswith(left_out) for part in PurePath(entry.name).parts) else entry

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tree:
        tree.add(runtime_folder(CACHE_DIR) / "usr", "usr", filter=keep)
        for name, target in ROOT_LINKS.items():
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tree.addfile(link)
    return archive.getvalue()


def publish(paths, name, layer, architecture):
    settings = {"Env": ["PATH=/usr/bin", f"IMAGE={name}", f"UNIQUE={uuid.uuid4()}"], "Cmd": ["sh"], "User": "root"}
    rootfs = {"type": "layers", "diff_ids": [digest(layer)]}
    config = json.dumps({"os": "linux", "architecture": architecture, "config": settings, "rootfs": rootfs}).encode()

    def blob(kind, data):
        paths[f"/v2/{name}/blobs/{digest(data)}"] = data
        return {"mediaType": f"application/vnd.docker.{kind}", "size": len(data), "digest": digest(data)}

    layers = [blob("image.rootfs.diff.tar.gzip", gzip.compress(layer, 0))]
    parts = {"config": blob("container.image.v1+json", config), "layers": layers}
    manifest = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST, **parts}).encode()
    paths[f"/v2/{name}/manifests/latest"] = paths[f"/v2/{name}/manifests/{digest(manifest)}"] = manifest


@pytest.fixture(scope="module")
def registry():
    require_docker()
    paths = {"/v2/": b"{}"}

    class Answer(BaseHTTPRequestHandler):
        def do_GET(self):
            body = paths.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", MANIFEST)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def handle(self):
            if self.connection.recv(1, 2) != b"\x16":  # a peek: the engine tries TLS first
                super().handle()

        def log_message(self, *_):
            pass

    with closing(docker.from_env()) as engine, ThreadingHTTPServer(("127.0.0.1", 0), Answer) as server:
        architecture = engine.version()["Arch"]
        publish(paths, "with-python", layer_without("deno", "share"), architecture)
        publish(paths, "no-python", layer_without("deno", "share", "python", "libpython"), architecture)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"127.0.0.1:{server.server_address[1]}"
        yield address
        server.shutdown()
        for name in ("with-python", "no-python"):
            with suppress(docker.errors.NotFound):
                engine.api.remove_image(f"{address}/{name}")


@pytest.fixture
def sandbox():
    with opened_sandbox("docker", pool_size=0) as sandbox:
        yield sandbox


def test_a_python_tool_runs_on_its_images_python_and_not_as_its_root(registry, sandbox):
    code = python(
        "import os\nrun = lambda input: [os.environ['IMAGE'], os.path.exists('/usr/bin/deno'), os.getuid() > 0]"
    )
    result = call(sandbox, code, environment=Environment("python", f"{registry}/with-python"))
    assert output_of(result) == ["with-python", False, True]


def test_a_typescript_tool_needs_neither_python_nor_deno_in_its_image(registry, sandbox):
    code = typescript("export const run = (): string => Deno.env.get('IMAGE')")
    assert output_of(call(sandbox, code, environment=Environment("typescript", f"{registry}/no-python"))) == "no-python"


@pytest.mark.parametrize(
    ("image", "said"),
    [("no-python", "has no python3"), ("absent", "could not be pulled"), ("Not A Name", "invalid reference")],
)
def test_an_image_that_cannot_serve_is_refused(registry, sandbox, image, said):
    with pytest.raises(InvalidError, match=said):
        sandbox.take(Environment("python", f"{registry}/{image}"))


def test_an_image_needs_docker(bare):
    with pytest.raises(InvalidError, match="needs Docker"):
        bare.take(Environment("python", "python:3.13"))
