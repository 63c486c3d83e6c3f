from contextlib import closing
from textwrap import dedent

import pytest

from toolfleet.building import quietly
from toolfleet.settings import Settings
from toolfleet.testing.bench import Bench
from toolfleet.testing.rig import open_rig
from toolfleet.testing.suite import find_cases, run_cases


@pytest.fixture(scope="session")
def settings():
    return Settings(redis_url=None, sandbox="none")


@pytest.fixture(scope="session")
def bench(settings):
    with open_rig(settings) as rig, closing(Bench(rig)) as bench:
        yield bench


@pytest.fixture
def write(tmp_path):
    """A lone workflow from its text; with further workflows by id, a project."""

    def write(text, **others):
        folder = tmp_path / "workflows" if others else tmp_path
        folder.mkdir(exist_ok=True)
        for name, content in {"flow": text, **others}.items():
            (folder / f"{name}.yaml").write_text(dedent(content))
        if others:
            (tmp_path / "toolfleet.yaml").write_text("name: shop\n")
        return tmp_path if others else tmp_path / "flow.yaml"

    return write


@pytest.fixture
def verdicts_of(bench, settings):
    return lambda path: list(run_cases(bench, find_cases(path, settings, None, (), quietly)))


@pytest.fixture
def faults_of(verdicts_of):
    """What is wrong with each test that fails, by its id."""
    return lambda path: {each.played.case.test.id: "\n".join(each.faults) for each in verdicts_of(path) if each.faults}


@pytest.fixture
def check(write, faults_of):
    return lambda text, **others: faults_of(write(text, **others))
