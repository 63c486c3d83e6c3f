"""Small package registries on loopback: npm, JSR and a Python index."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Registry:
    """One server for all three, under `/npm/`, `/jsr/` and `/simple/`."""

    def __init__(self) -> None:
        self.requests: list[str] = []
        self._files: dict[str, bytes] = {}
        self._indexes: dict[str, dict] = {}
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.wfile.write(registry._answer(self))

            def do_HEAD(self) -> None:
                registry._answer(self)

            def log_message(self, *arguments: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def env(self) -> dict[str, str]:
        """The variables that point Deno and uv here."""
        return {
            "NPM_CONFIG_REGISTRY": f"{self.url}/npm/",
            "JSR_URL": f"{self.url}/jsr/",
            "UV_DEFAULT_INDEX": f"{self.url}/simple/",
            "UV_NO_CACHE": "1",
        }

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def publish_npm(self, name: str, version: str, files: dict[str, str], **manifest: object) -> None:
        manifest = {"name": name, "version": version, "type": "module", "main": "index.js", **manifest}
        archive = _tarball("package", {"package.json": json.dumps(manifest), **files})
        path = f"/npm/{name}/-/{name}-{version}.tgz"
        self._files[path] = archive
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
        index = self._indexes.setdefault(f"/npm/{name}", {"name": name, "versions": {}})
        index["dist-tags"] = {"latest": version}
        index["versions"][version] = {**manifest, "dist": {"tarball": self.url + path, "integrity": integrity}}

    def publish_jsr(self, name: str, version: str, files: dict[str, str], exports: dict[str, str]) -> None:
        manifest = {}
        for path, text in files.items():
            self._files[f"/jsr/{name}/{version}/{path}"] = data = text.encode()
            manifest[f"/{path}"] = {"size": len(data), "checksum": f"sha256-{hashlib.sha256(data).hexdigest()}"}
        self._indexes[f"/jsr/{name}/{version}_meta.json"] = {"manifest": manifest, "exports": exports}
        self._indexes.setdefault(f"/jsr/{name}/meta.json", {"versions": {}})["versions"][version] = {}

    def publish_wheel(
        self, name: str, version: str, files: dict[str, str], requires: tuple[str, ...] = (), tag: str = "py3-none-any"
    ) -> None:
        info = f"{name}-{version}.dist-info"
        needs = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
        files = {
            **files,
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
            f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
        self._list(name, f"{name}-{version}-{tag}.whl", buffer.getvalue())

    def publish_sdist(self, name: str, version: str, setup: str) -> None:
        self._list(name, f"{name}-{version}.tar.gz", _tarball(f"{name}-{version}", {"setup.py": setup}))

    def _list(self, name: str, filename: str, data: bytes) -> None:
        self._files[f"/files/{filename}"] = data
        index = self._indexes.setdefault(
            f"/simple/{name.replace('_', '-')}/", {"meta": {"api-version": "1.0"}, "files": []}
        )
        hashes = {"sha256": hashlib.sha256(data).hexdigest()}
        index["files"].append({"filename": filename, "url": f"{self.url}/files/{filename}", "hashes": hashes})

    def _answer(self, handler: BaseHTTPRequestHandler) -> bytes:
        """Sends the headers, and returns the body."""
        path = unquote(handler.path)
        self.requests.append(path)
        body = json.dumps(self._indexes[path]).encode() if path in self._indexes else self._files.get(path)
        handler.send_response(404 if body is None else 200)
        if path.startswith("/simple/"):
            handler.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        handler.send_header("Content-Length", str(len(body or b"")))
        handler.end_headers()
        return body or b""


def _tarball(folder: str, files: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{folder}/{path}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()
