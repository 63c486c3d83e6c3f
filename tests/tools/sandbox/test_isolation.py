"""What Docker and bubblewrap keep from a tool, and what they let it have."""

import os
import shutil
import socket

import pytest

from tests.support.sandboxes import call, opened_sandbox, output_of, python, typescript
from toolfleet_tools.sandbox.contract import Environment, Mount

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder to another user")

IDENTITY = python(
    """
    import os
    def run(input):
        status = dict(line.split(":\\t", 1) for line in open("/proc/self/status").read().splitlines())
        is_root = 0 in (*os.getresuid(), *os.getresgid(), *os.getgroups())
        return [is_root, int(status["CapPrm"], 16), status["NoNewPrivs"]]
    """
)
WRITER = python(
    """
    import os
    def run(folders):
        for folder in folders:
            with open(f"{folder}/old", "a") as old:
                old.write("!")
            os.mkdir(f"{folder}/made")
            open(f"{folder}/made/new", "w").close()
        return os.getuid()
    """
)


def private_folder(path, owner):
    path.mkdir(mode=0o700)
    (path / "old").write_text("old")
    (path / "old").chmod(0o600)
    for each in (path, path / "old"):
        os.chown(each, owner, -1)
    return path


def with_mounts(*mounts, language="python"):
    return Environment(language, mounts=mounts)


def test_a_tool_is_not_root_and_can_gain_nothing(isolated):
    assert output_of(call(isolated, IDENTITY)) == [False, 0, "1"]


def test_a_tool_sees_none_of_the_workers_files_packages_or_processes(isolated):
    code = python(
        """
        import importlib.util, os
        def run(path):
            processes = [name for name in os.listdir("/proc") if name.isdigit()]
            return [os.path.exists(path), importlib.util.find_spec("msgspec") is not None, len(processes)]
        """
    )
    assert output_of(call(isolated, code, __file__)) == [False, False, 2]


def test_a_tool_can_write_only_to_its_scratch_folder(isolated, tmp_path):
    code = python(
        """
        def run(paths):
            written = []
            for path in paths:
                try:
                    open(path, "w").close()
                    written.append(path)
                except OSError:
                    pass
            return written
        """
    )
    paths = ["/x", "/usr/x", "/etc/hosts", "/usr/guest/x", "/data/x", "/proc/1/fd/1", "/tmp/x"]
    assert output_of(call(isolated, code, paths)) == ["/tmp/x"]
    assert output_of(call(isolated, code, paths, with_mounts(Mount(tmp_path, "/data", True)))) == ["/tmp/x"]


def test_the_scratch_folder_is_bounded(isolated):
    code = python(
        "def run(input):\n    with open('big', 'wb') as file:\n        for _ in range(99): file.write(bytes(2**20))"
    )
    result = call(isolated, code, environment=Environment("python", memory=128 * 2**20))
    assert "No space left" in result.message


@pytest.mark.parametrize(
    "code",
    [
        python("import socket\ndef run(port): socket.create_connection(('127.0.0.1', port))"),
        typescript("export const run = (port: number) => fetch(`http://127.0.0.1:${port}`)"),
    ],
    ids=lambda code: code.language,
)
def test_the_hosts_loopback_is_out_of_reach(isolated, code):
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = call(isolated, code, server.getsockname()[1])
    assert "refused" in result.message + result.traceback


def test_only_a_full_network_has_a_route(isolated):
    code = python("def run(input): return len(open('/proc/net/route').readlines()[1:])")
    assert output_of(call(isolated, code)) == 0
    assert output_of(call(isolated, code, environment=Environment("python", network="full"))) > 0


def test_an_error_that_comes_of_having_no_network_says_what_to_add(isolated):
    result = call(isolated, python("import socket\ndef run(input): socket.getaddrinfo('service.invalid', 443)"))
    assert "`network: [api.example.com]`" in result.message


def test_cpus_limits_a_busy_tool(isolated):
    code = python(
        """
        import time
        def run(input):
            began, used = time.monotonic(), time.process_time()
            while time.process_time() - used < 0.4: pass
            return time.monotonic() - began
        """
    )
    assert output_of(call(isolated, code, environment=Environment("python", cpus=0.25))) > 0.7


@pytest.mark.parametrize("owner", [os.geteuid(), pytest.param(4321, marks=as_root)])
def test_a_tool_works_in_a_private_folder_and_leaves_files_that_its_owner_can_use(isolated, tmp_path, owner):
    folder = private_folder(tmp_path / "my data, 2026", owner)
    uid = output_of(call(isolated, WRITER, ["/resources/data"], with_mounts(Mount(folder, "/resources/data"))))
    assert uid != 0
    assert (folder / "old").read_text() == "old!"
    assert owner == 0 or (folder / "made/new").stat().st_uid == owner
    assert (folder.stat().st_mode & 0o777, (folder / "made/new").stat().st_mode & 0o777) == (0o700, 0o644)


@as_root
def test_the_owner_of_a_mount_needs_no_capability(isolated, tmp_path):
    mount = Mount(private_folder(tmp_path / "data", 4321), "/data")
    assert output_of(call(isolated, IDENTITY, environment=with_mounts(mount))) == [False, 0, "1"]


@as_root
def test_folders_of_two_owners_get_files_that_both_can_change(isolated, tmp_path):
    mounts = [Mount(private_folder(tmp_path / str(owner), owner), f"/{owner}") for owner in (4321, 4322)]
    output_of(call(isolated, WRITER, ["/4321", "/4322"], with_mounts(*mounts)))
    assert (tmp_path / "4322/made").stat().st_mode & 0o777 == 0o777


def test_typescript_writes_to_a_private_folder_too(isolated, tmp_path):
    folder = private_folder(tmp_path / "data", os.geteuid())
    code = typescript("export const run = () => Deno.writeTextFile('/data/old', 'new')")
    output_of(call(isolated, code, environment=with_mounts(Mount(folder, "/data"), language="typescript")))
    assert (folder / "old").read_text() == "new"


def test_a_folder_that_was_replaced_is_not_served_by_an_old_spare(isolated, tmp_path):
    folder = tmp_path / "data"
    code = python("import os\ndef run(input): return os.listdir('/data')")
    for name in ("first", "second", "third"):
        folder.mkdir()
        (folder / name).touch()
        assert output_of(call(isolated, code, environment=with_mounts(Mount(folder, "/data")))) == [name]
        shutil.rmtree(folder)


def test_the_cache_may_be_private_and_have_a_long_path_with_spaces(tmp_path, site):
    cache_dir = tmp_path / ("a long name, with spaces " * 5) / "cache"
    code = python("import urllib.request\ndef run(url): return urllib.request.urlopen(url).status")
    listed = Environment("python", network="listed")
    umask = os.umask(0o077)
    try:
        for name in ("docker", "bubblewrap"):
            with opened_sandbox(name, cache_dir=cache_dir) as sandbox:
                assert output_of(call(sandbox, code, site.url, listed, hosts=(site.authority,))) == 200
    finally:
        os.umask(umask)
        shutil.rmtree(cache_dir, ignore_errors=True)
