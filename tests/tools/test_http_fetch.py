import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from msgspec.structs import replace

from tests.support.tool_calls import python_tool

PAGE = """<html><head><meta charset="windows-1252"><title>Caf\xe9</title><style>p {color: red}</style></head><body>
<script>document.write("<p>no</p>")</script><h1>Menu</h1>
<p>Tea &amp;
   <b>cake</b>s, <a href="/more">see <i>more</i></a>.<ul><li>One<li><a href="#top">Two</a></ul>
<table><tr><th>A<th>B<th>C<tr><td>1<td><td>3</table><pre>a
  b</pre>"""
BODIES = {
    "latin": ("application/json; charset=iso-8859-1", '{"a": "“é”"}', "cp1252"),
    "quoting": ("application/json", '{"a": "<meta charset=koi8-r>é"}', "utf-8"),
    "feed": ("application/rss+xml", '<?xml version="1.0" encoding="windows-1252"?><a>é</a>', "cp1252"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hits.append(self.path)
        _, route, *rest = self.path.split("/", 2)
        if route == "page":
            self.answer(200, PAGE.encode("cp1252"), {"Content-Type": "text/html"})
        elif route == "redirect":
            self.answer(302, b"", {"Location": unquote(rest[0])})
        elif route == "status":
            self.answer(int(rest[0]), b"the reason", {})
        elif route in BODIES:
            kind, text, encoding = BODIES[route]
            self.answer(200, text.encode(encoding), {"Content-Type": kind})
        elif route == "twice":
            self.answer(200, b"", {"Link": "<a>", "link": "<b>"})
        elif route == "short":
            self.answer(200, b"half", {"Content-Length": "8"})
        elif route == "large":
            self.answer(200, b"x" * (5 * 2**20 + 1), {})
        elif route == "image":
            self.answer(200, b"\x89PNG\0", {"Content-Type": "image/png"})
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            echo = {"path": self.path, "body": body, **{name.lower(): value for name, value in self.headers.items()}}
            self.answer(200, json.dumps(echo).encode(), {"Content-Type": "application/json"})

    do_POST = do_HEAD = do_GET

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def new_site():
    servers = []

    def new_site():
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.hits, server.address = [], f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.address}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield new_site
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def fetch(builtins, site):
    return replace(builtins["http-fetch"], network=(site.address,))


def test_a_page_comes_back_as_readable_text(caller, fetch, site):
    assert caller.output(fetch, {"url": f"{site.url}/page"})["text"] == (
        f"Café\n\n# Menu\n\nTea & cakes, [see more]({site.url}/more).\n\n- One\n- Two\n\nA | B | C\n1 | | 3\n\na\n  b"
    )
    raw = caller.output(fetch, {"url": f"{site.url}/page", "format": "raw", "max_chars": 6})
    assert (raw["text"], raw["truncated"]) == ("<html>", True)


def test_by_default_it_reaches_nothing_and_names_the_line_to_add(caller, builtins, site):
    result = caller.result(builtins["http-fetch"], {"url": site.url})
    assert (result.ending, site.hits) == ("permanent", [])
    assert f'network: ["{site.address}"]' in result.message


def test_a_second_host_is_out_of_reach_directly_by_redirect_and_by_socket(isolated_caller, fetch, site, new_site):
    other = new_site()
    for url in (other.url, f"https://{other.address}", f"{site.url}/redirect/{other.url}"):
        result = isolated_caller.result(fetch, {"url": url})
        assert result.ending == "permanent" and other.address in result.message and "network" in result.message
    raw = python_tool(
        "import socket\ndef run(port): socket.create_connection(('127.0.0.1', port))", network=fetch.network
    )
    assert isolated_caller.result(raw, other.server_port).ending == "raised"
    assert (len(site.hits), other.hits) == (1, [])


def test_a_token_does_not_follow_a_redirect_to_another_server(caller, fetch, site, new_site):
    other = new_site()
    tool = replace(fetch, network=(site.address, other.address), config={"headers": {"Authorization": "marker"}})
    echoes = [caller.output(tool, {"url": f"{site.url}/redirect/{to.url}/echo"})["json"] for to in (site, other)]
    assert [echo.get("authorization") for echo in echoes] == ["marker", None]


def test_writing_takes_a_line_of_config_and_carries_the_idempotency_key(caller, fetch, site):
    input = {"url": f"{site.url}/é x?q=a b", "method": "POST", "body": {"n": 1}}
    assert "methods: [GET, POST]" in caller.result(fetch, input).message
    echo = caller.output(replace(fetch, config={"methods": ["POST"]}), input, idempotency_key="k1")["json"]
    assert (echo["path"], echo["body"], echo["idempotency-key"]) == ("/%C3%A9%20x?q=a%20b", '{"n": 1}', "k1")
    assert len(site.hits) == 1


def test_a_write_that_happened_does_not_fail_over_its_response(caller, fetch, site):
    tool = replace(fetch, config={"methods": ["POST"]})
    outputs = [caller.output(tool, {"url": f"{site.url}/{path}", "method": "POST"}) for path in ("image", "redirect/x")]
    assert [(output["status"], output["truncated"]) for output in outputs] == [(200, True), (302, False)]


@pytest.mark.parametrize(
    ("url", "ending", "message"),
    [
        ("SITE/status/404", "permanent", "404 Not Found: the reason"),
        ("SITE/status/429", "retryable", "429"),
        ("SITE/status/500", "raised", "500"),
        ("SITE/short", "raised", "broke off"),
        ("SITE/large", "permanent", "over 5 MiB"),
        ("SITE/image", "permanent", "format: base64"),
        ("SITE/redirect/file:///etc/hosts", "permanent", "not allowed"),
        ("file:///etc/hosts", "permanent", "must look like"),
    ],
)
def test_a_failure_says_whether_to_try_again(caller, fetch, site, url, ending, message):
    result = caller.result(fetch, {"url": url.replace("SITE", site.url)})
    assert (result.ending, message in result.message) == (ending, True), result


def test_an_error_status_or_a_binary_body_can_be_asked_for(caller, fetch, site):
    assert caller.output(fetch, {"url": f"{site.url}/status/404", "allow_error_status": True})["status"] == 404
    assert caller.output(fetch, {"url": f"{site.url}/image", "format": "base64"})["text"] == "iVBORwA="


@pytest.mark.parametrize("name", BODIES)
def test_a_body_is_read_in_the_encoding_that_it_declares(caller, fetch, site, name):
    kind, text, _ = BODIES[name]
    output = caller.output(fetch, {"url": f"{site.url}/{name}"})
    assert (output["text"], output["json"]) == (text, json.loads(text) if "json" in kind else None)


def test_a_header_that_comes_twice_keeps_both_values(caller, fetch, site):
    assert caller.output(fetch, {"url": f"{site.url}/twice"})["headers"]["link"] == "<a>, <b>"


def test_head_stays_head_after_a_redirect(caller, fetch, site):
    output = caller.output(fetch, {"url": f"{site.url}/redirect//large", "method": "HEAD"})
    assert (output["text"], output["headers"]["content-length"]) == ("", str(5 * 2**20 + 1))
