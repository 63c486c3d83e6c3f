import asyncio
import logging
import os
import shlex
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.support.mcp_server import STDIO, TOOLS, HttpServer
from tests.support.sandboxes import CACHE_DIR, ISOLATING_NAMES, opened_sandbox, remove_containers, until
from toolfleet_language.definitions.agents import McpServer
from toolfleet_language.definitions.tools import Binding
from toolfleet_tools.event_loop import EventLoop
from toolfleet_tools.mcp import McpClients, McpContext, McpFailure, McpResult
from toolfleet_tools.preparation import PreparationOptions

SECRET = "tok-5c1e77"
CONTEXT = McpContext((SECRET,))
LOCAL = McpServer("local", **STDIO, env={"TOKEN": SECRET, "PORT": 80})
over_http = pytest.mark.parametrize("transport", ["streamable-http", "sse"])


class Worker:
    """Uses the clients from outside their loop, as a worker does."""

    def __init__(self, data_dir, sandbox=None, host_commands=None, **keys):
        self.loop = EventLoop()
        options = PreparationOptions(CACHE_DIR, data_dir)
        self.clients = McpClients(host_commands=host_commands, sandbox=lambda: sandbox, options=options, **keys)

    def list(self, server, timeout=120):
        return self.loop.submit(self.clients.list_tools(server, timeout, CONTEXT)).result()

    def start(self, server, name, input=None, timeout=120, context=CONTEXT):
        return self.loop.submit(self.clients.call_tool(server, name, input, timeout, context))

    def call(self, *arguments, **keys):
        return self.start(*arguments, **keys).result()

    def failure(self, *arguments, **keys):
        with pytest.raises(McpFailure) as caught:
            self.call(*arguments, **keys)
        assert SECRET not in caught.value.message and caught.value.__context__ is None
        return caught.value

    def pid(self, server=LOCAL, **keys):
        return self.call(server, "process", **keys).output["pid"]

    def notice_everything(self):
        """Wait until no connection is left."""

        async def others():
            return len(asyncio.all_tasks()) - 1

        until(lambda: self.loop.submit(others()).result() == 0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.loop.submit(self.clients.close()).result()
        self.loop.close()


@pytest.fixture
def worker(tmp_path):
    with Worker(tmp_path) as worker:
        yield worker


@pytest.fixture(scope="module", params=["stdio", "streamable-http", "sse"])
def shared(request, tmp_path_factory):
    """A worker and a server, over each transport."""
    with ExitStack() as stack:
        keys = STDIO if request.param == "stdio" else stack.enter_context(HttpServer(request.param)).keys
        yield stack.enter_context(Worker(tmp_path_factory.mktemp("data"))), keys


def test_every_page_of_tools_is_listed_with_its_hints(shared):
    worker, keys = shared
    tools = worker.list(McpServer("s", **keys))
    assert tuple(tool.name for tool in tools) == TOOLS
    assert [tool.name for tool in tools if tool.repeatable] == ["echo", "process"]
    assert (tools[0].description, tools[0].schema["type"]) == ("The tool echo.", "object")


def test_the_allow_list_holds_for_listing_and_calling(shared):
    worker, keys = shared
    server = McpServer("s", **keys, tools=("process", "echo"))
    assert [tool.name for tool in worker.list(server)] == ["echo", "process"]
    assert not worker.failure(server, "record").may_have_sent
    with pytest.raises(McpFailure, match=r'no tool "ecoh"\. Did you mean "echo"') as caught:
        worker.list(McpServer("s", **keys, tools=("ecoh",)))
    assert not caught.value.retryable


def test_values_survive_and_calls_overlap(shared):
    worker, keys = shared
    values = [{"a": [], "b": {}, "c": None, "d": 10**15 + 1, "e": "🎉"}, {"big": "x" * 2**21}]
    values += [{"number": number} for number in range(20)]
    futures = [worker.start(McpServer("s", **keys), "echo", value) for value in values]
    assert [future.result() for future in futures] == [McpResult(value) for value in values]


def test_text_is_read_as_json_only_if_it_is_an_object_or_a_list(shared):
    worker, keys = shared
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}

    def output(*parts):
        content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
        return worker.call(McpServer("s", **keys), "reply", {"content": content}).output

    assert [output('{"a": 1}'), output("1.10"), output("[x]"), output()] == [{"a": 1}, "1.10", "[x]", None]
    assert output("see", image) == ["see", image]


def test_a_tools_failure_is_a_result(shared):
    worker, keys = shared
    server = McpServer("s", **keys)
    assert worker.call(server, "fail", {"message": f"bad {SECRET}"}) == McpResult("bad [secret]", is_error=True)
    assert worker.call(server, "other") == McpResult("Unknown tool: other", is_error=True)


def test_a_time_out_is_in_doubt_and_spares_the_other_calls(shared, tmp_path):
    worker, keys = shared
    server = McpServer("s", **keys)
    patient = worker.start(server, "hang", {"path": str(tmp_path / "began")})
    until((tmp_path / "began").exists)
    failure = worker.failure(server, "hang", timeout=0.05)
    assert failure.timed_out and failure.may_have_sent and "0.05s" in failure.message
    assert worker.call(server, "echo", {"a": 1}).output == {"a": 1}
    assert patient.cancel()


def test_a_stdio_server_gets_only_its_declared_environment(worker, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ambient")
    environment = worker.call(LOCAL, "environment").output
    assert (environment["TOKEN"], environment["PORT"], environment["PATH"]) == (SECRET, "80", os.environ["PATH"])
    assert set(environment) <= {"TOKEN", "PORT", "PATH", "HOME", "LOGNAME", "SHELL", "TERM", "USER", "LC_CTYPE"}


def test_a_process_is_shared_within_a_scope_and_ends_at_close(tmp_path):
    with Worker(tmp_path) as worker:
        (pid,) = {future.result().output["pid"] for future in [worker.start(LOCAL, "process") for _ in range(5)]}
        assert worker.pid() == pid != worker.pid(context=McpContext((), scope="other"))
    assert not psutil.pid_exists(pid)


def test_an_idle_server_is_closed(tmp_path):
    with Worker(tmp_path, idle_seconds=0) as worker:
        pid = worker.pid()
        until(lambda: not psutil.pid_exists(pid))


def test_a_stuck_server_is_ended(worker):
    pid = worker.pid()
    worker.failure(LOCAL, "hang", timeout=0.05)
    until(lambda: not psutil.pid_exists(pid))


def test_a_server_that_died_between_calls_is_started_again(worker):
    psutil.Process(pid := worker.pid()).kill()
    worker.notice_everything()
    assert worker.pid() != pid


def test_a_crash_during_a_call_is_in_doubt_and_not_repeated(worker, tmp_path, capfd):
    failure = worker.failure(LOCAL, "crash", {"path": str(tmp_path / "effects")})
    assert failure.may_have_sent and failure.message.endswith("It wrote:\ndying with [secret]")
    assert (tmp_path / "effects").read_text() == "crash\n" and SECRET not in capfd.readouterr().err


def test_a_server_that_fails_to_start_sent_nothing_and_logs_no_secret(worker, caplog):
    caplog.set_level(logging.DEBUG)
    script = 'echo "stray $TOKEN"; head -c 300000 /dev/zero >&2; echo "no login for $TOKEN" >&2'
    failure = worker.failure(McpServer("s", "stdio", "sh", ("-c", script), {"TOKEN": SECRET}), "echo")
    assert not failure.may_have_sent and failure.message.endswith("no login for [secret]")
    assert SECRET not in caplog.text


@pytest.mark.parametrize("age", ["old", "new"])
def test_servers_that_know_only_the_handshake_and_servers_that_refuse_it_both_work(worker, age):
    serve = f'(echo "$first"; cat) | {shlex.join([sys.executable, *STDIO["args"]])}'
    refuse = r"""
        id=$(echo "$first" | sed 's/.*"id":\([0-9]*\).*/\1/')
        echo '{"jsonrpc": "2.0", "id": '$id', "error": {"code": -32601, "message": "No handshake here"}}'
        cat >/dev/null"""
    greeted, probed = (serve, "exit 1") if age == "old" else (refuse, serve)
    script = f"""read -r first; case $first in *'"initialize"'*) {greeted};; *) {probed};; esac"""
    assert worker.call(McpServer("s", "stdio", "sh", ("-c", script)), "echo", {"a": 1}).output == {"a": 1}


def test_a_server_that_never_greets_times_out_with_nothing_sent(worker):
    failure = worker.failure(McpServer("s", "stdio", "sh", ("-c", "cat >/dev/null")), "echo", timeout=0.2)
    assert failure.timed_out and not failure.may_have_sent
    worker.notice_everything()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"transport": "stdio", "command": "no-such-server"}, 'no command "no-such-server"'),
        ({"transport": "stdio", "command": "sh -c x"}, "`args`"),
        ({"transport": "sse", "url": "127.0.0.1/mcp"}, "http://"),
        ({"transport": "sse", "url": "http://127.0.0.1:port"}, "port"),
        ({"transport": "sse", "url": "http://127.0.0.1:port", "headers": {"Key": f"“{SECRET}”"}}, 'header "Key"'),
    ],
)
def test_a_bad_definition_is_not_worth_retrying(worker, keys, words):
    failure = worker.failure(McpServer("s", **keys), "echo")
    assert words in failure.message and not failure.retryable and not failure.may_have_sent


def test_a_fleet_runs_on_its_host_only_what_it_allows(tmp_path):
    with Worker(tmp_path, host_commands=frozenset([shlex.join([sys.executable, *STDIO["args"]]), "true"])) as worker:
        assert worker.pid()
        failure = worker.failure(McpServer("s", "stdio", sys.executable, ("-c", "pass")), "echo")
        assert "TOOLFLEET_HOST_MCP_COMMANDS" in failure.message and not failure.retryable

        (tmp_path / "true").write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
        (tmp_path / "true").chmod(0o755)
        worker.failure(McpServer("s", "stdio", "true", env={"PATH": str(tmp_path)}), "echo")
        assert not (tmp_path / "ran").exists()


def test_a_result_past_the_limit_is_refused(tmp_path):
    with HttpServer("streamable-http") as http, Worker(tmp_path, value_bytes=1000) as worker:
        failure = worker.failure(McpServer("s", **http.keys), "echo", {"text": "x" * 1000})
    assert "the limit is 1,000" in failure.message and failure.may_have_sent


@over_http
def test_headers_go_with_every_request_and_the_url_is_not_logged(tmp_path, transport, caplog):
    caplog.set_level(logging.INFO)
    with HttpServer(transport) as http, Worker(tmp_path) as worker:
        worker.call(McpServer("s", transport, url=f"{http.keys['url']}?key={SECRET}", headers={"Key": SECRET}), "echo")
    assert {headers["key"] for headers in http.requests} == {SECRET} and SECRET not in caplog.text


@over_http
@pytest.mark.parametrize(
    ("status", "may_have_sent", "retryable"), [(401, False, False), (429, False, True), (504, True, True)]
)
def test_an_http_status_says_whether_the_call_is_in_doubt(tmp_path, transport, status, may_have_sent, retryable):
    with HttpServer(transport) as http, Worker(tmp_path) as worker:
        server = McpServer("s", **http.keys)
        worker.call(server, "echo")
        http.refuse_with = status
        calling, connecting = worker.failure(server, "record"), worker.failure(server, "record")
    assert (calling.may_have_sent, connecting.may_have_sent) == (may_have_sent, False)
    assert all(f"HTTP {status}" in each.message and each.retryable == retryable for each in (calling, connecting))


@over_http
def test_a_server_that_is_down_got_nothing_and_is_reached_again_when_it_is_back(worker, transport):
    with HttpServer(transport) as http:
        server = McpServer("s", **http.keys)
        worker.call(server, "echo")
    if transport == "sse":
        worker.notice_everything()
    failure = worker.failure(server, "record")
    assert "cannot be reached" in failure.message and failure.retryable and not failure.may_have_sent
    with HttpServer(transport, port=http.port):
        assert worker.call(server, "echo", {"a": 1}).output == {"a": 1}


@over_http
def test_a_connection_lost_during_a_call_is_in_doubt(worker, transport, tmp_path):
    with HttpServer(transport) as http:
        future = worker.start(McpServer("s", **http.keys), "hang", {"path": str(tmp_path / "began")})
        until((tmp_path / "began").exists)
    assert future.exception().may_have_sent and not future.exception().timed_out


def test_a_session_that_the_server_forgot_is_renewed_and_the_call_runs_once(worker, tmp_path):
    with HttpServer("streamable-http", has_sessions=True) as http:
        server = McpServer("s", **http.keys)
        worker.call(server, "echo")
        assert "mcp-session-id" in http.requests[-1]
    with HttpServer("streamable-http", port=http.port, has_sessions=True):
        worker.call(server, "record", {"path": str(tmp_path / "effects")})
    assert (tmp_path / "effects").read_text() == "record\n"


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", ISOLATING_NAMES)
def test_a_server_from_pypi_runs_in_a_sandbox(name, tmp_path):
    server = McpServer("time", "stdio", "mcp-server-time", requirements=("mcp-server-time",))
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    installation = f"test-mcp-{os.getpid()}"
    with (
        opened_sandbox(name, installation=installation) as sandbox,
        Worker(tmp_path, sandbox, host_commands=frozenset()) as worker,
    ):
        assert {tool.name for tool in worker.list(server)} == {"get_current_time", "convert_time"}
        assert "T21:00:00+09:00" in worker.call(server, "convert_time", noon).output["target"]["datetime"]
        assert worker.call(server, "convert_time", noon | {"time": "noon"}).is_error
    assert remove_containers(name, installation) == 0


@pytest.mark.timeout(600)
def test_a_sandboxed_server_gets_its_resources_and_its_last_words_are_redacted(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").write_text("a note")
    script = f"""
import json, os, sys
path = json.loads(os.environ["TOOLFLEET_RESOURCES_JSON"])["notes"]["config"]["path"]
sys.exit(f"{{open(path + '/a.txt').read()}}, {{os.environ['TOKEN']}}, {{os.path.exists({__file__!r})}}")
"""
    keys = {"env": {"TOKEN": SECRET}, "requirements": ("mcp-server-time",), "resources": ("notes",)}
    notes = Binding("directory", {"path": str(tmp_path / "notes"), "read_only": True})
    with opened_sandbox("docker") as sandbox, Worker(tmp_path, sandbox) as worker:
        server = McpServer("s", "stdio", "python", ("-c", script), **keys)
        failure = worker.failure(server, "echo", context=McpContext((SECRET,), bindings={"notes": notes}))
    assert "a note, [secret], False" in failure.message and "exited with code 1" in failure.message


def test_the_sdk_is_not_imported_until_it_is_needed():
    script = "import sys, toolfleet_tools.mcp; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
