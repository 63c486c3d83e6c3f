from contextlib import ExitStack, closing

import pytest

from tests.support.commands import Background, OnTerminal
from tests.support.fleet import Fleet, toolfleet


class User:
    """Runs commands in one folder, with one set of variables."""

    def __init__(self, folder, env, stack):
        self.folder, self.env, self._stack = folder, env, stack

    def __call__(self, *arguments, input=None, **env):
        return toolfleet(*arguments, cwd=self.folder, env=self.env | env, input=input)

    def background(self, *arguments, **env):
        return self._stack.enter_context(closing(Background(arguments, self.folder, self.env | env)))

    def terminal(self, *arguments, **env):
        return self._stack.enter_context(closing(OnTerminal(arguments, self.folder, self.env | env)))


@pytest.fixture
def local(tmp_path):
    with ExitStack() as stack:
        yield User(tmp_path, {"TOOLFLEET_SANDBOX": "none", "LOGNAME": "tester"}, stack)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        fleet.up()
        yield fleet


@pytest.fixture
def cli(fleet, tmp_path):
    with ExitStack() as stack:
        yield User(tmp_path, fleet.env | {"LOGNAME": "tester"}, stack)
