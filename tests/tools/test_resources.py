import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

import pytest

from tests.support.postgres import PASSWORD, postgres
from tests.support.registries import Registry
from tests.support.tool_calls import python_tool
from toolfleet_language.definitions.tools import Binding
from toolfleet_language.errors import InvalidError
from toolfleet_language.project import load_project
from toolfleet_tools.packages import python
from toolfleet_tools.preparation import default_workspace, forget_run
from toolfleet_tools.preparer import ProjectPreparer

NOTES = """
def run(input, config, ctx):
    notes = ctx.resources["notes_db"]
    if notes.kind == "postgres":
        import psycopg
        db, mark = psycopg.connect(notes.config["dsn"]), "%s"
    else:
        db, mark = notes.sqlite_connect(), "?"
    with db:
        db.execute("create table if not exists notes (text text)")
        db.execute(f"insert into notes values ({mark})", [input["text"]])
        return {"kind": notes.kind, "notes": [text for (text,) in db.execute("select text from notes")]}
"""

WORKFLOW = """
tools:
  - {id: note, execute: ./note.py, requirements: ["psycopg[binary]"], resources: [notes_db]}
profiles:
  prod: {bindings: {notes_db: {kind: postgres, config: {dsn: "DSN"}}}}
  ci: {extends: prod, bindings: {notes_db: {kind: sqlite, config: {path: notes.db}}}}
tasks: [{id: a, tool: note}]
"""


def using(name, body, **keys):
    lines = "".join(f"    {line}\n" for line in body.strip().splitlines())
    source = f"import os\ndef run(input, config, ctx):\n    it = ctx.resources[{name!r}]\n{lines}"
    return python_tool(source, resources=(name,), **keys)


def rows(path, query):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(query).fetchall()


@pytest.fixture(scope="module")
def port():
    with postgres() as port:
        yield port


@pytest.fixture
def lone_database(tmp_path):
    (tmp_path / ".env").write_text("TOKEN=marker")
    rows(tmp_path / "data.db", "create table t as select 0 as n")
    return {"db": Binding("sqlite", {"path": str(tmp_path / "data.db")})}


def test_one_tool_writes_to_postgres_under_one_profile_and_sqlite_under_another(isolated_caller, port, tmp_path):
    dsn = f"postgresql://notes:{quote(PASSWORD, safe='')}@localhost:{port}/postgres"
    (tmp_path / "note.py").write_text(NOTES)
    (tmp_path / "notes.yaml").write_text(WORKFLOW.replace("DSN", dsn))
    preparer = ProjectPreparer(tmp_path, isolated_caller.options.cache_dir, None, "", print)
    outputs = []
    for profile in ("prod", "ci", "prod"):
        workflow = load_project(tmp_path / "notes.yaml", preparer, profile=profile).workflows["notes"]
        isolated_caller.bindings = workflow.bindings
        outputs.append(isolated_caller.output(workflow.tools["note"], {"text": f"{profile} {len(outputs)}"}))
    assert [output["kind"] for output in outputs] == ["postgres", "sqlite", "postgres"]
    assert outputs[2]["notes"][-2:] == ["prod 0", "prod 2"]
    assert rows(tmp_path / "notes.db", "select text from notes") == [("ci 1",)]


def test_a_respelt_dsn_connects_and_stays_out_of_the_log(caller, port):
    password = PASSWORD.replace("'", r"\'")
    caller.bindings = {
        "db": Binding(
            "postgres", {"dsn": f"host=127.0.0.1 port = {port} user=notes password='{password}' dbname=postgres"}
        )
    }
    body = """
import psycopg
print(it.config["dsn"])
return psycopg.connect(it.config["dsn"]).execute("select user").fetchone()"""
    requirements = ("psycopg[binary]",)
    result = caller.result(using("db", body, requirements=requirements, lock=python.resolve(requirements)))
    assert result.output == '["notes"]', result
    assert result.log and "w/rd" not in result.log


@pytest.mark.parametrize(
    ("dsn", "inside", "servers"),
    [
        ("postgres://db.example", "postgres://127.0.0.1:15432", [("db.example", 5432)]),
        (
            "postgresql+psycopg://u:p%40@[::1]:1,b.example/d?options=-c%20x%3D1",
            "postgresql+psycopg://u:p%40@127.0.0.1:15432,127.0.0.1:15433/d?options=-c%20x%3D1",
            [("::1", 1), ("b.example", 5432)],
        ),
        ("postgres:///d?host=db.example&port=7", "postgres://127.0.0.1:15432/d", [("db.example", 7)]),
        (
            "postgres://db.example/d?sslmode=verify-full",
            "postgres://db.example:15432/d?sslmode=verify-full&hostaddr=127.0.0.1",
            [("db.example", 5432)],
        ),
    ],
)
def test_a_dsn_leads_through_forwards_to_its_servers_and_nowhere_else(caller, dsn, inside, servers):
    caller.bindings = {"db": Binding("postgres", {"dsn": dsn})}
    prepared = caller.prepare(using("db", "pass"))
    assert prepared.resources["db"]["config"]["dsn"] == inside
    assert [forward[1:] for forward in prepared.forwards] == servers
    assert (prepared.environment.network, prepared.hosts) == ("listed", ())


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        (Binding("postgres", {"dsn": "mysql://u:marker@db"}), "must look like"),
        (Binding("postgres", {"dsn": "postgres://u:marker@db:http/d"}), "must look like"),
        (Binding("postgres", {"dsn": "dbname=d password=marker"}), "must name a host"),
        (Binding("http", {"base_url": "marker.example"}), "must be a URL"),
        (Binding("directory", {"path": "/tmp/customers/../marker"}), "refused"),
        (Binding("sqlite", {"path": ""}), "not empty"),
        (Binding("sqlite", {"path": "/tmp"}), "not a plain file"),
        (Binding("directory", {"path": "/no/such", "read_only": True}), "not a folder"),
        (Binding("directory", {"path": "/tmp", "read_only": "maybe"}), "true or false"),
    ],
)
def test_a_bad_binding_is_named_without_its_secret(caller, binding, message):
    caller.bindings = {"it": binding}
    with pytest.raises(InvalidError, match=f'resource "it": .*{message}') as caught:
        caller.prepare(using("it", "pass"))
    assert "marker" not in str(caught.value)


def test_a_tool_cannot_reach_a_resource_that_it_did_not_declare(isolated_caller, port, tmp_path):
    isolated_caller.bindings = {
        "mine": Binding("custom", {"level": 3}),
        "db": Binding("postgres", {"dsn": f"postgres://127.0.0.1:{port}"}),
        "files": Binding("directory", {"path": str(tmp_path)}),
    }
    body = f"""
import socket
connected = [socket.socket().connect_ex(("127.0.0.1", port)) == 0 for port in ({port}, 15432)]
return [it.config, *connected, os.path.exists("/resources/files"), os.path.exists("{tmp_path}")]"""
    assert isolated_caller.output(using("mine", body)) == [{"level": 3}, False, False, False, False]
    result = isolated_caller.result(using("mine", "ctx.resources['db']"))
    assert 'did not declare the resource "db" (it has: mine)' in result.message


def test_sqlite_connect_on_another_kind_says_so(caller):
    caller.bindings = {"db": Binding("custom")}
    assert 'resource "db" is bound as custom' in caller.result(using("db", "it.sqlite_connect()")).message


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_an_http_binding_opens_its_own_address_only(isolated_caller, host):
    body = """
import urllib.request
def status(url):
    try:
        return urllib.request.urlopen(url + "/npm/x").status
    except urllib.error.HTTPError as error:
        return error.code
return [status(it.config["base_url"]), status(input)]"""
    with closing(Registry()) as bound, closing(Registry()) as other:
        bound.publish_npm("x", "1.0.0", {})
        isolated_caller.bindings = {"api": Binding("http", {"base_url": bound.url.replace("127.0.0.1", host)})}
        assert isolated_caller.output(using("api", body), other.url) == [200, 403]
        assert other.requests == []


def test_a_server_on_the_loopback_is_refused_where_a_full_network_would_miss_it(new_caller):
    caller = new_caller("docker")
    caller.bindings = {"db": Binding("postgres", {"dsn": "postgres://localhost/d"})}
    with pytest.raises(InvalidError, match="List the tool's hosts"):
        caller.prepare(using("db", "pass", network="full"))


def test_a_link_that_a_tool_could_have_made_is_not_mounted(caller, tmp_path):
    for folder in ("work", "private", "db"):
        (tmp_path / folder).mkdir()
    (tmp_path / "work/run").symlink_to("../private")
    (tmp_path / "db/data.db").symlink_to("../private/other.db")
    caller.bindings = {
        "work": Binding("directory", {"path": f"{tmp_path}/work", "per_run": True}),
        "inner": Binding("directory", {"path": f"{tmp_path}/work/run"}),
        "db": Binding("sqlite", {"path": f"{tmp_path}/db/data.db"}),
    }
    for name in caller.bindings:
        with pytest.raises(InvalidError, match="a link"):
            caller.prepare(using(name, "pass"), run_id="run")


def test_a_read_only_folder_cannot_be_written(isolated_caller, tmp_path):
    (tmp_path / "a").write_text("text")
    isolated_caller.bindings = {"docs": Binding("directory", {"path": str(tmp_path), "read_only": True})}
    result = isolated_caller.result(using("docs", "print((it.path / 'a').read_text())\n(it.path / 'a').unlink()"))
    assert (result.log, "Read-only" in result.message) == ("text\n", True)


def test_each_run_has_a_workspace_of_its_own_whatever_its_id(isolated_caller, tmp_path):
    isolated_caller.bindings = {"workspace": default_workspace(isolated_caller.options)}
    tool = using("workspace", "(it.path / input).touch()\nreturn sorted(os.listdir(it.path))")
    ids = ["a:b@c+d=e", "..", "A" * 200]
    assert [isolated_caller.output(tool, "one", run_id=id) for id in ids[:1]] == [["one"]]
    assert [isolated_caller.output(tool, "two", run_id=id) for id in ids] == [["one", "two"], ["two"], ["two"]]
    for id in ids[1:]:
        forget_run(id, isolated_caller.options)
    assert [path.name for path in isolated_caller.options.data_dir.glob("workspaces/*")] == ids[:1]


def test_a_memory_database_lasts_for_its_run(caller):
    caller.bindings = {"notes_db": Binding("sqlite", {"path": ":memory:"})}
    tool = python_tool(NOTES, resources=("notes_db",))

    def note(run_id, text):
        return caller.output(tool, {"text": text}, run_id=run_id)["notes"]

    assert [note("a", "1"), note("b", "2"), note("a", "3")] == [["1"], ["2"], ["1", "3"]]
    forget_run("a", caller.options)
    assert note("a", "4") == ["4"]


def test_calls_share_a_lone_database_safely_and_see_no_neighbour(isolated_caller, lone_database, tmp_path):
    isolated_caller.bindings = lone_database
    body = """
for _ in range(20):
    with it.sqlite_connect() as db:
        db.execute("pragma journal_mode = wal")
        db.execute("update t set n = n + 1")
return sorted(os.listdir(it.path.parent))"""
    with ThreadPoolExecutor(4) as pool:
        listings = list(pool.map(lambda _: isolated_caller.output(using("db", body)), range(4)))
    assert listings == [["data.db", "data.db-journal"]] * 4
    assert rows(tmp_path / "data.db", "select n from t") == [(80,)]


@pytest.mark.parametrize("next_user", ["host", "tool"])
def test_a_call_that_dies_in_a_write_is_rolled_back_for_the_next_user(caller, lone_database, tmp_path, next_user):
    caller.bindings = lone_database
    count = using("db", "return it.sqlite_connect().execute('select count(*) from t').fetchall()")
    assert caller.output(count) == [[1]]
    rows(tmp_path / "data.db", "insert into t values (1)")  # This deletes the journal that idle containers hold.
    body = """
db = it.sqlite_connect()
db.execute("pragma cache_size = 1")
db.executemany("insert into t values (?)", [["x" * 1000]] * 1000)
os._exit(1)"""
    assert caller.result(using("db", body)).ending == "exited"
    assert (tmp_path / "data.db-journal").stat().st_size > 0
    if next_user == "tool":
        assert caller.output(count) == [[2]]
    assert rows(tmp_path / "data.db", "select count(*) from t") == [(2,)]


def test_a_wal_database_needs_a_folder_of_its_own(caller, lone_database, tmp_path):
    caller.bindings = lone_database
    rows(tmp_path / "data.db", "pragma journal_mode = wal")
    tool = using("db", "with it.sqlite_connect() as db: db.execute('update t set n = 7')")
    with pytest.raises(InvalidError, match="Move it to a folder of its own"):
        caller.prepare(tool)
    (tmp_path / ".env").unlink()
    caller.output(tool)
    assert rows(tmp_path / "data.db", "select n from t") == [(7,)]
