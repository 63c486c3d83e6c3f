import json
import shutil
import subprocess

import pytest

from toolfleet_language.errors import InvalidError
from toolfleet_language.project import load_project
from toolfleet_tools.preparer import ProjectPreparer


class Repository:
    def __init__(self, path):
        self.path = path
        (path / "greet").mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(command, cwd=self.path, check=True, capture_output=True, text=True).stdout.strip()

    def release(self, word, *tag):
        (self.path / "greet/tool.yaml").write_text(f"id: greet\ndescription: {word}\nexecute: ./greet.py\n")
        (self.path / "greet/greet.py").write_text(f"def run(input):\n    return {word!r}\n")
        self.git("add", ".")
        self.git("commit", "-m", word)
        if tag:
            self.git("tag", "--force", *tag)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "hub/acme/tools")


@pytest.fixture
def new_preparer(tmp_path):
    (tmp_path / "project").mkdir()
    return lambda: ProjectPreparer(tmp_path / "project", tmp_path / "cache", None, f"file://{tmp_path}/hub", print)


def word(path):
    return path.read_text().splitlines()[1].removeprefix("description: ")


def test_a_version_is_a_tag_with_or_without_v_or_a_branch_or_a_commit(repository, new_preparer):
    first = repository.release("one", "v1.0.0")
    repository.release("two", "-a", "-m", "annotated", "1.1.0")
    repository.release("three")
    versions = ["1.0.0", "v1.0.0", first, "1.1.0", "v1.1.0", "main", None]
    found = [word(new_preparer().package("acme/tools", "greet", version)) for version in versions]
    assert found == ["one", "one", "one", "two", "two", "three", "three"]


@pytest.mark.parametrize(
    "use",
    ["acme/tools:greet@1.0.0", "{repo: acme/tools, package: greet, version: 1.0.0}", "{repo: 'URL', package: greet}"],
)
def test_both_forms_of_use_bring_the_code_into_the_bundle(repository, new_preparer, tmp_path, use):
    repository.release("one", "v1.0.0")
    workflow = tmp_path / "project/hello.yaml"
    use = use.replace("URL", f"file://{repository.path}")
    workflow.write_text(f"tools:\n  - id: hi\n    use: {use}\ntasks:\n  - {{id: a, tool: hi}}\n")
    code = load_project(workflow, new_preparer()).workflows["hello"].tools["hi"].code
    assert "return 'one'" in code.files[code.entry]


def test_a_pin_holds_when_the_tag_moves_even_on_a_host_with_no_cache(repository, new_preparer, tmp_path):
    commit = repository.release("one", "v1")
    preparer = new_preparer()
    preparer.package("acme/tools", "greet", "1")
    preparer.save_lock()
    assert json.loads((tmp_path / "project/toolfleet.lock").read_text()) == {"packages": {"acme/tools@1": commit}}
    repository.release("two", "v1")
    shutil.rmtree(tmp_path / "cache")
    assert word(new_preparer().package("acme/tools", "greet", "1")) == "one"
    shutil.rmtree(repository.path)
    assert word(new_preparer().package("acme/tools", "greet", "1")) == "one"


def test_workflows_that_share_a_folder_keep_each_others_pins(repository, new_preparer, tmp_path):
    repository.release("one", "v1")
    repository.release("two", "v2")
    preparers = {"1": new_preparer(), "2": new_preparer()}
    for version, preparer in preparers.items():
        preparer.package("acme/tools", "greet", version)
    for preparer in preparers.values():
        preparer.save_lock()
    lock = tmp_path / "project/toolfleet.lock"
    assert list(json.loads(lock.read_text())["packages"]) == ["acme/tools@1", "acme/tools@2"]
    assert list(lock.parent.iterdir()) == [lock]


def test_the_lock_file_is_written_only_when_there_is_a_new_pin(repository, new_preparer, tmp_path):
    lock = tmp_path / "project/toolfleet.lock"
    new_preparer().save_lock()
    assert not lock.exists()
    saved_on_windows = b'\xef\xbb\xbf{\r\n"packages": {"acme/tools": "%s"}}\r\n' % repository.release("one").encode()
    lock.write_bytes(saved_on_windows)
    preparer = new_preparer()
    preparer.package("acme/tools", "greet", None)
    preparer.save_lock()
    assert lock.read_bytes() == saved_on_windows


def test_a_damaged_lock_file_is_named(new_preparer, tmp_path):
    (tmp_path / "project/toolfleet.lock").write_text("<<<<<<< HEAD\n")
    with pytest.raises(InvalidError, match=r"toolfleet\.lock is damaged"):
        new_preparer().package("acme/tools", "greet", None)


@pytest.mark.parametrize(
    ("repo", "package", "version", "message"),
    [
        ("acme/tools", "greet", "9", 'no version "9". Its tags: v1'),
        ("acme/tools", "gret", "1", 'Did you mean "greet"'),
        ("acme/tools", "../greet", "1", "has no ../greet/tool.yaml"),
        ("acme/missing", "greet", None, "cannot read the repository"),
        ("--help", "greet", None, "is not a repository"),
        ("acme/../../tools", "greet", None, "is not a repository"),
    ],
)
def test_what_cannot_be_found_is_named(repository, new_preparer, repo, package, version, message):
    repository.release("one", "v1")
    with pytest.raises(InvalidError, match=message):
        new_preparer().package(repo, package, version)


def test_a_link_in_a_package_does_not_lead_to_the_hosts_files(repository, new_preparer, tmp_path):
    (tmp_path / "private").write_text("marker")
    (repository.path / "greet/link.py").symlink_to(tmp_path / "private")
    repository.release("one")
    assert "marker" not in new_preparer().package("acme/tools", "greet", None).with_name("link.py").read_text()
