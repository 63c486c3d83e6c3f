import sys
from contextlib import ExitStack
from functools import cache

import pytest

from tests.support.sandboxes import ISOLATING_NAMES, opened_sandbox
from tests.support.tool_calls import Caller
from toolfleet_language.project import load_project
from toolfleet_tools.preparation import PreparationOptions
from toolfleet_tools.preparer import ProjectPreparer


@pytest.fixture(scope="module")
def shared_sandbox():
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(opened_sandbox(name)))


@pytest.fixture(scope="session")
def layer_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def new_caller(shared_sandbox, layer_cache, tmp_path_factory):
    return lambda name: Caller(shared_sandbox(name), PreparationOptions(layer_cache, tmp_path_factory.mktemp("data")))


@pytest.fixture(params=ISOLATING_NAMES)
def isolated_caller(new_caller, request):
    """Once for each sandbox that isolates."""
    return new_caller(request.param)


@pytest.fixture
def caller(new_caller):
    """In the quickest sandbox that isolates."""
    return new_caller("bubblewrap" if sys.platform == "linux" else "docker")


@pytest.fixture
def plain_caller(new_caller):
    return new_caller("none")


@pytest.fixture(scope="session")
def builtins(tmp_path_factory, layer_cache):
    """Every built-in tool by id, as a workflow gets it."""
    folder = tmp_path_factory.mktemp("builtins")
    preparer = ProjectPreparer(folder, layer_cache, None, "", print)
    (folder / "all.yaml").write_text("""
tools: [{use: "toolfleet/tools:*"}]
profiles: {default: {bindings: {workspace: {kind: directory, config: {path: .}}}}}
tasks: [{id: a, agent: helper, prompt: Help.}]
agents: [{id: helper, model: "ollama:small"}]
""")
    return load_project(folder / "all.yaml", preparer).workflows["all"].tools
