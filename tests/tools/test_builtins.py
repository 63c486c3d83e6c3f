import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolfleet_language.definitions.tools import Binding
from toolfleet_language.schemas import checked


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture
def call(caller, builtins, workspace):
    """Returns a tool's output, or the message of its `PermanentError`."""
    caller.bindings = {"workspace": Binding("directory", {"path": str(workspace)})}

    def call(id, attempt=1, refused=False, **input):
        if not refused:
            return caller.output(builtins[id], input, attempt=attempt)
        result = caller.result(builtins[id], input)
        assert result.ending == "permanent", result
        return result.message

    return call


def test_each_has_a_description_schemas_and_a_mock_that_fits(builtins):
    assert len(builtins) == 10
    for tool in builtins.values():
        assert tool.description and tool.input_schema and tool.output_schema, tool.id
        checked(tool.output_schema, tool.mock.outputs[0])
        assert tool.network == "none"


def test_files_are_written_read_listed_and_deleted(call, workspace):
    assert call("write-file", path="a/b.txt", content="one\ntwö\nthree\n") == {"path": "a/b.txt", "size": 15}
    call("write-file", path="c.bin", content="/wA=", encoding="base64")
    assert (workspace / "c.bin").read_bytes() == b"\xff\x00"
    assert call("read-file", path="a/b.txt", start_line=2, max_lines=1)["content"] == "twö\n"
    assert call("read-file", path="c.bin", encoding="base64")["content"] == "/wA="
    assert "base64" in call("read-file", path="c.bin", refused=True)
    assert [file["path"] for file in call("list-files")["files"]] == ["a", "a/b.txt", "c.bin"]
    assert call("list-files", pattern="*.txt")["files"] == [{"path": "a/b.txt", "type": "file", "size": 15}]
    assert call("list-files", limit=2)["truncated"]
    assert [file["path"] for file in call("list-files", recursive=False)["files"]] == ["a", "c.bin"]
    assert "recursive: true" in call("delete-file", path="a", refused=True)
    assert "itself" in call("delete-file", path="./", recursive=True, refused=True)
    assert [call("delete-file", path="a", recursive=True)["deleted"] for _ in range(2)] == [True, False]
    assert "No such file" in call("read-file", path="a/b.txt", refused=True)


def test_an_edit_keeps_the_files_line_ends_and_mode(call, workspace):
    file = workspace / "run.sh"
    file.write_bytes(b"\xef\xbb\xbfa\r\nb\r\na\r\n")
    file.chmod(0o751)
    assert "2 times" in call("edit-file", path="run.sh", old_text="a", new_text="x", refused=True)
    assert "is not in" in call("edit-file", path="run.sh", old_text="z", new_text="x", refused=True)
    call("edit-file", path="run.sh", old_text="a\nb", new_text="x\ny")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"\xef\xbb\xbfx\r\ny\r\na\r\n", 0o751)


@pytest.mark.parametrize(
    ("encoding", "mark", "end"),
    [
        ("utf-8", "", "\n"),
        ("utf-8", "\ufeff", "\r\n"),
        ("utf-8", "", "\r"),
        ("utf-16-le", "\ufeff", "\r\n"),
        ("utf-16-le", "", "\n"),
        ("utf-16-be", "\ufeff", "\n"),
        ("windows-1252", "", "\r\n"),
        ("latin-1", "", "\n"),
    ],
)
def test_reading_editing_and_writing_change_only_what_was_asked(call, workspace, encoding, mark, end):
    file, names = workspace / "list.csv", {"path": "list.csv", "encoding": encoding}
    file.write_bytes(f"{mark}name{end}Zoë{end}Renée".encode(encoding))
    assert call("read-file", start_line=2, max_lines=1, **names)["content"] == f"Zoë{end}"
    call("edit-file", old_text="Zoë\nR", new_text="Åsa\nR", **names)
    content = call("read-file", **names)["content"]
    assert content == f"name{end}Åsa{end}Renée"
    call("write-file", content=f"{content}!", **names)
    assert file.read_bytes() == f"{mark}name{end}Åsa{end}Renée!".encode(encoding)


@pytest.mark.parametrize(
    ("data", "line"), [("a\nZoë".encode("latin-1"), 2), ("a\nb".encode("utf-16"), 1), ("a\nb".encode("utf-16-le"), 1)]
)
def test_a_file_in_another_encoding_is_refused_with_its_line_and_the_fix(call, workspace, data, line):
    (workspace / "a").write_bytes(data)
    for id, input in {"read-file": {}, "edit-file": {"old_text": "a", "new_text": "xy"}}.items():
        message = call(id, path="a", refused=True, **input)
        assert f'line {line} of "a" is not utf-8 text' in message and "utf-16-le" in message
    assert (workspace / "a").read_bytes() == data


def test_a_new_utf_16_file_is_marked_and_a_character_that_an_encoding_lacks_is_refused(call, workspace):
    call("write-file", path="a", content="é", encoding="utf-16-le")
    assert "latin-1 has no '€'" in call("write-file", path="a", content="5 €", encoding="latin-1", refused=True)
    assert (workspace / "a").read_bytes() == b"\xff\xfe\xe9\0"


def test_a_stray_nul_does_not_make_a_log_unreadable(call, workspace):
    (workspace / "a").write_bytes(b"a\n\0b")
    assert call("read-file", path="a")["content"] == "a\n\0b"


def test_line_ends_that_an_edit_spells_out_are_changed(call, workspace):
    (workspace / "a").write_bytes(b"a\r\nb\r\n")
    call("edit-file", path="a", old_text="\r\n", new_text="\n", replace_all=True)
    assert (workspace / "a").read_bytes() == b"a\nb\n"


def test_a_huge_line_can_be_read_past_and_the_refusals_name_what_works(call, workspace):
    (workspace / "a").write_bytes(b"first\n" + b"x" * 9 * 2**20 + b"\nlast")
    assert call("read-file", path="a", start_line=3)["content"] == "last"
    assert "line 2 of" in call("read-file", path="a", start_line=2, max_lines=1, refused=True)
    message = call("edit-file", path="a", old_text="last", new_text="", refused=True)
    assert "run-python" in message and "start_line" not in message


def test_two_stars_in_a_pattern_stand_for_any_number_of_folders(call, workspace):
    names = ["src/a.py", "src/b/c/d.py", "src/b/e.txt", "other/f.py"]
    for name in names:
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).touch()
    for pattern, wanted in {"src/**/*.py": names[:2], "src/**": names[:3], "**/*.txt": names[2:3]}.items():
        assert [
            each["path"] for each in call("list-files", pattern=pattern)["files"] if each["type"] == "file"
        ] == wanted


@pytest.mark.parametrize("id", ["run-python", "run-typescript"])
def test_a_code_tool_without_a_directory_says_so(call, caller, id):
    caller.bindings = {"workspace": Binding("custom", {})}
    assert "bound as a directory" in call(id, code="", refused=True)


def test_edits_that_run_side_by_side_all_land(call, workspace):
    (workspace / "list").write_text("abcdef" + "." * 2_000_000)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda old: call("edit-file", path="list", old_text=old, new_text=old.upper()), "abcdef"))
    assert (workspace / "list").read_text().rstrip(".") == "ABCDEF"


def test_an_edit_that_is_tried_again_is_made_once(call, workspace):
    (workspace / "list").write_text("milk\n")
    for attempt in (2, 3):
        call("edit-file", attempt, path="list", old_text="milk\n", new_text="milk\neggs\n")
        assert (workspace / "list").read_text() == "milk\neggs\n"


@pytest.mark.parametrize(
    ("id", "input"),
    [
        ("read-file", {}),
        ("write-file", {"content": "changed"}),
        ("edit-file", {"old_text": "marker", "new_text": "changed"}),
        ("list-files", {}),
        ("delete-file", {}),
    ],
)
def test_no_path_leads_out_of_the_workspace(plain_caller, builtins, workspace, id, input):
    """With no sandbox to hide behind, only the tool's own check keeps it in."""
    plain_caller.bindings = {"workspace": Binding("directory", {"path": str(workspace)})}
    private = workspace.with_name("private")
    private.write_text("marker")
    (workspace / "link").symlink_to(private)
    (workspace / "up").symlink_to("..")
    (workspace / "dangling").symlink_to("../new")
    for path in ("../private", str(private), "link", "up/private", "dangling", "a/../../private"):
        result = plain_caller.result(builtins[id], {"path": path, **input})
        assert (result.ending, "is refused" in result.message) == ("permanent", True), path
    assert sorted(workspace.parent.iterdir()) == [private, workspace] and private.read_text() == "marker"


def test_in_a_sandbox_links_work_only_inside_the_workspace(call, workspace):
    (workspace / "a").write_text("text")
    (workspace / "inner").symlink_to("a")
    (workspace / "outer").symlink_to("/etc/hosts")
    assert call("read-file", path="inner")["content"] == "text"
    assert "leads out" in call("read-file", path="outer", refused=True)
    assert [file["path"] for file in call("list-files")["files"]] == ["a", "inner"]


def test_what_is_written_belongs_to_the_owner_of_the_folder(isolated_caller, builtins, workspace):
    owner = os.geteuid() or 1234
    os.chown(workspace, owner, -1)
    workspace.chmod(0o700)
    isolated_caller.bindings = {"workspace": Binding("directory", {"path": str(workspace), "per_run": True})}
    isolated_caller.output(builtins["write-file"], {"path": "a/b", "content": ""})
    assert {str(path.relative_to(workspace)): path.stat().st_uid for path in workspace.rglob("*")} == {
        "run": owner,
        "run/a": owner,
        "run/a/b": owner,
    }


SCRIPTS = {
    "run-python": "open('out.txt', 'w').write(open('in.txt').read())\nprint('é')\nraise ValueError('bad')",
    "run-typescript": "Deno.copyFileSync('in.txt', 'out.txt');\nconsole.log('é' as string);\nthrow Error('bad');",
}


@pytest.mark.parametrize("id", SCRIPTS)
def test_a_script_works_in_the_workspace_and_its_fault_is_a_result(isolated_caller, builtins, workspace, id):
    isolated_caller.bindings = {"workspace": Binding("directory", {"path": str(workspace)})}
    (workspace / "in.txt").write_text("text")
    output = isolated_caller.output(builtins[id], {"code": SCRIPTS[id]})
    assert (output["stdout"], output["files"]) == ("é\n", ["out.txt"])
    assert output["error"] in ("ValueError: bad", "Error: bad") and "bad" in output["stderr"]
    assert (workspace / "out.txt").read_text() == "text"
    assert builtins[id].policy.retry.attempts == 1


@pytest.mark.parametrize(
    ("id", "code", "error"),
    [
        ("run-python", "import subprocess; subprocess.Popen(['sh', '-c', 'while :; do :; done'])", None),
        ("run-python", "raise SystemExit(3)", "exit code 3"),
        ("run-python", "def (", "SyntaxError: invalid syntax"),
        ("run-typescript", "await Promise.resolve(1)", None),
        ("run-typescript", "Deno.exit(3)", "exit code 3"),
    ],
)
def test_error_says_how_a_script_ended(call, id, code, error):
    assert call(id, code=code)["error"] == error


@pytest.mark.parametrize(
    ("id", "code"),
    [("run-python", "print('a' + 'x' * 3_000_000 + 'z')"), ("run-typescript", "console.log(`a${'x'.repeat(3e6)}z`)")],
)
def test_a_long_output_loses_its_middle(call, id, code):
    stdout = call(id, code=code)["stdout"]
    assert stdout.replace("x", "") == "a\n[... cut ...]\nz\n" and len(stdout) < 2**20 + 100


def test_the_checklist_lives_in_the_state_that_each_call_leaves(caller, builtins):
    state = "null"
    steps = [{"action": "add", "items": ["a", "b", "c"]}, {"action": "finish", "id": 1}, {"action": "remove", "id": 3}]
    for input in [*steps, {"action": "add", "items": ["d"]}, {"action": "start", "id": 4}]:
        state = caller.result(builtins["todo"], input, state=state).state
    output = caller.output(builtins["todo"], {"action": "list"}, state=state)
    assert [tuple(item.values()) for item in output["items"]] == [
        (1, "a", "done"),
        (2, "b", "pending"),
        (4, "d", "in_progress"),
    ]
    assert output["remaining"] == 2 and builtins["todo"].stateful
    assert "There are: 1, 2, 4" in caller.result(builtins["todo"], {"action": "finish", "id": 3}, state=state).message
