import pytest

from tests.support.fleet import toolfleet

PATHS = {"refund-desk": ".", "repository-review": "review.yaml", "nightly-report": "report.yaml"}


@pytest.mark.parametrize("name", PATHS)
def test_an_example_passes_its_tests_and_the_crash_test_with_no_package_index(copy_example, name):
    project = copy_example(name)
    pins = (project / "toolfleet.lock").read_text()
    done = toolfleet("test", PATHS[name], "--crash", cwd=project, env={"UV_OFFLINE": 1})
    assert done.returncode == 0, done.stdout + done.stderr
    assert (project / "toolfleet.lock").read_text() == pins
