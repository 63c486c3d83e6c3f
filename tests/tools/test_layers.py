import os
import subprocess
import sys

import pytest
from msgspec.structs import replace

from tests.support.registries import Registry
from tests.support.tool_calls import python_tool
from toolfleet_language.definitions.agents import McpServer
from toolfleet_language.definitions.tools import Binding, Code, Tool
from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_tools.packages import python
from toolfleet_tools.preparer import ProjectPreparer

PANDAS = """
import sys
were_ready = "pandas" in sys.modules
import numpy as np
import pandas as pd

def run(input):
    totals = pd.DataFrame(input).groupby("city")["amount"].sum()
    return {"oslo": totals["Oslo"], "norm": np.linalg.norm([3, 4]), "were_ready": were_ready}
"""

WORKER = """
import sys
from pathlib import Path
from types import SimpleNamespace
from toolfleet_language.definitions.tools import Code
from toolfleet_tools.preparation import PreparationOptions, prepare

code = Code("python", "tool.py", {}, requirements=("alpha",), lock=sys.argv[2])
options = PreparationOptions(Path(sys.argv[1]), Path(sys.argv[1]))
print("ready", flush=True)
sys.stdin.read()
layer = prepare(code, sandbox=SimpleNamespace(name="none"), options=options, on_progress=print).environment.layer
print((layer.path / "alpha.py").read_text())
"""


@pytest.fixture
def registry(monkeypatch):
    registry = Registry()
    for name, value in registry.env.items():
        monkeypatch.setenv(name, value)
    yield registry
    registry.close()


@pytest.fixture
def new_preparer(tmp_path):
    return lambda: ProjectPreparer(tmp_path, tmp_path / "cache", None, "", print)


@pytest.fixture(scope="module")
def pandas_tool():
    requirements = ("numpy", "pandas")
    return python_tool(PANDAS, requirements, python.resolve(requirements))


def test_a_pandas_tool_runs_and_its_second_call_installs_nothing(isolated_caller, pandas_tool):
    rows = {"city": ["Oslo", "Rome", "Oslo"], "amount": [1, 2, 4]}
    assert isolated_caller.output(pandas_tool, rows) == {"oslo": 5, "norm": 5.0, "were_ready": True}
    isolated_caller.progress.clear()
    assert isolated_caller.output(pandas_tool, rows)["oslo"] == 5
    assert isolated_caller.progress == []


def test_eight_workers_that_need_one_layer_build_it_once(registry, new_preparer, tmp_path):
    registry.publish_wheel("alpha", "1.0", {"alpha.py": "whole = True"})
    lock = new_preparer().lock("python", ["alpha"])
    command = [sys.executable, "-c", WORKER, tmp_path / "cache", lock]
    workers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(8)]
    assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 8
    for worker in workers:
        worker.stdin.close()
    lines = [line for worker in workers for line in worker.stdout.read().splitlines()]
    assert [worker.wait() for worker in workers] == [0] * 8
    assert sorted(lines) == ["Installing alpha", *["whole = True"] * 8]


def test_a_pin_outlives_a_new_release_and_needs_no_index(registry, new_preparer, caller):
    registry.publish_wheel("alpha", "1.0", {"alpha.py": "version = 1"})
    first = new_preparer()
    first.lock("python", ["alpha"])
    first.save_lock()
    registry.publish_wheel("alpha", "2.0", {"alpha.py": "version = 2"})
    registry.requests.clear()
    lock = new_preparer().lock("python", ["alpha"])
    assert registry.requests == []
    assert caller.output(python_tool("import alpha\ndef run(input): return alpha.version", ("alpha",), lock)) == 1


def test_one_pin_serves_another_python_on_another_platform(registry, new_preparer, tmp_path):
    requires = ("beta; python_version >= '3.13' and platform_machine == 'aarch64'",)
    registry.publish_wheel("alpha", "1.0", {"alpha.py": "plain"}, requires)
    registry.publish_wheel("alpha", "1.0", {"alpha.py": "arm"}, requires, "cp313-cp313-manylinux_2_28_aarch64")
    registry.publish_wheel("beta", "1.0", {"beta.py": ""})
    lock = new_preparer().lock("python", ["alpha"])
    python.install(["alpha"], lock, tmp_path / "arm", python.Target("3.13.1", "aarch64-manylinux_2_36"))
    python.install(["alpha"], lock, tmp_path / "intel", python.Target("3.11.4", "x86_64-manylinux_2_36"))
    found = {str(path.relative_to(tmp_path)): path.read_text() for path in tmp_path.glob("*/*.py")}
    assert found == {"arm/alpha.py": "arm", "arm/beta.py": "", "intel/alpha.py": "plain"}


def test_a_requirement_may_be_the_url_of_a_wheel(registry, caller):
    registry.publish_wheel("direct", "1.0", {"direct.py": "n = 1"})
    requirement = f"direct @ {registry.url}/files/direct-1.0-py3-none-any.whl"
    assert caller.output(python_tool("import direct\ndef run(input): return direct.n", (requirement,))) == 1


def test_a_wheel_that_changed_since_it_was_pinned_is_refused_and_leaves_no_layer(registry, new_preparer, caller):
    registry.publish_wheel("gamma", "1.0", {"gamma.py": ""})
    tool = python_tool("", ("gamma",), new_preparer().lock("python", ["gamma"]))
    registry.publish_wheel("gamma", "1.0", {"gamma.py": "changed = True"})
    for _ in range(2):
        with pytest.raises(InvalidError, match=r"(?s)cannot install gamma.*[Hh]ash"):
            caller.prepare(tool)


def test_no_code_of_a_package_runs_on_the_host(registry, new_preparer, caller, tmp_path):
    trace = f"import pathlib; pathlib.Path('{tmp_path}/ran').touch()"
    registry.publish_sdist("source", "1.0", trace)
    with pytest.raises(InvalidError, match="only wheels are used"):
        new_preparer().lock("python", ["source"])
    with pytest.raises(InvalidError, match="is not a Python requirement"):
        caller.prepare(python_tool("", ("source",), "--no-binary source\nsource==1.0"))
    registry.publish_wheel("eager", "1.0", {"eager.py": trace, "eager.pth": trace, "sitecustomize.py": trace})
    caller.prepare(python_tool("", ("eager",), new_preparer().lock("python", ["eager"])))
    registry.publish_npm("eager", "1.0.0", {"index.js": ""}, scripts={"postinstall": f"touch {tmp_path}/ran"})
    lock = new_preparer().lock("typescript", ["npm:eager"])
    caller.prepare(Tool("tool", Code("typescript", "tool.ts", {}, requirements=("npm:eager",), lock=lock)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("language", "requirement", "message"),
    [
        ("python", "-e .", "is not a Python requirement"),
        ("python", "numpy pandas", "is not a Python requirement"),
        ("python", "alpha @ file:///tmp/alpha", "unsupported"),
        ("python", "alpha @ http://me:marker@127.0.0.1/alpha.whl", "holds a login"),
        ("python", "missing", "cannot resolve missing"),
        ("typescript", "zod", "is not a TypeScript requirement"),
        ("typescript", "npm:missing", "cannot resolve npm:missing"),
    ],
)
def test_a_bad_requirement_is_named(registry, new_preparer, language, requirement, message):
    with pytest.raises(InvalidError, match=message) as caught:
        new_preparer().lock(language, [requirement])
    assert "marker" not in str(caught.value)


def test_an_index_that_is_down_is_an_outage_and_not_a_fault_of_the_project(registry, new_preparer, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    registry.close()
    with pytest.raises(UnavailableError):
        new_preparer().lock("python", ["alpha"])


def test_only_declared_libraries_are_imported_ahead(registry, new_preparer, caller):
    files = {"space/one/__init__.py": "", "space/one/two/__init__.py": "", "_inner.py": "", "tests/__init__.py": ""}
    registry.publish_wheel("space_one", "1.0", files, ("beta",))
    registry.publish_wheel("beta", "1.0", {"beta.py": ""})
    server = McpServer("s", "stdio", requirements=("Space-One",), lock=new_preparer().lock("python", ["Space-One"]))
    assert caller.prepare(server).environment.layer.preload == ("space.one",)


@pytest.mark.parametrize(
    ("id", "requirement", "script"),
    [
        ("run-python", "delta", "import delta, local\nprint(delta.n + local.n)"),
        ("run-typescript", "npm:delta", "import a from 'npm:delta'; import b from './local.ts'; console.log(a + b)"),
    ],
)
def test_a_script_imports_the_requirements_and_the_workspace(
    registry, caller, builtins, tmp_path, id, requirement, script
):
    registry.publish_wheel("delta", "1.0", {"delta.py": "n = 1"})
    registry.publish_npm("delta", "1.0.0", {"index.js": "export default 1;"})
    (tmp_path / "local.py").write_text("n = 2")
    (tmp_path / "local.ts").write_text("export default 2 as number;")
    caller.bindings = {"workspace": Binding("directory", {"path": str(tmp_path)})}
    tool = replace(builtins[id], code=replace(builtins[id].code, requirements=(requirement,)))
    assert caller.output(tool, {"code": script}) == {"stdout": "3\n", "stderr": "", "error": None, "files": []}


def test_a_layer_is_readable_whatever_the_workers_umask(registry, caller):
    registry.publish_wheel("shy", "1.0", {"shy/__init__.py": "n = 1"})
    tool = python_tool("import shy\ndef run(input): return shy.n", ("shy",))
    before = os.umask(0o077)
    try:
        caller.prepare(tool)
    finally:
        os.umask(before)
    assert caller.output(tool) == 1


def test_npm_and_jsr_imports_run_with_no_network(registry, new_preparer, isolated_caller):
    registry.publish_npm("@acme/inner", "1.0.0", {"index.js": "exports.open = '[';"}, type="commonjs")
    wrap = "import { open } from '@acme/inner'; export const wrap = (text) => `${open}${text}]`;"
    registry.publish_npm("wrap", "1.0.0", {"index.js": wrap}, dependencies={"@acme/inner": "^1"})
    upper = "export const upper = (text: string) => text.toUpperCase();"
    registry.publish_jsr("@acme/text", "1.0.0", {"upper.ts": upper}, {"./upper": "./upper.ts"})
    source = """
        import { wrap } from "npm:wrap@1";
        import { upper } from "jsr:@acme/text@^1/upper";
        export const run = (input: string) => wrap(upper(input));
    """
    requirements = ("jsr:@acme/text@^1/upper", "npm:wrap@1")
    code = Code("typescript", "tool.ts", {"tool.ts": source}, requirements=requirements)
    tool = Tool("tool", replace(code, lock=new_preparer().lock("typescript", requirements)))
    registry.publish_npm("wrap", "1.1.0", {"index.js": "export const wrap = () => 'newer';"})
    assert isolated_caller.prepare(tool).environment.network == "none"
    registry.requests.clear()
    assert isolated_caller.output(tool, "hi") == "[HI]"
    assert registry.requests == []
