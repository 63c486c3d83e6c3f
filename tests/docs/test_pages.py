"""Whatever the manual shows must exist and work, however many pages and blocks it has."""

import ast
import re
import shlex
from pathlib import Path
from textwrap import dedent

import pytest
import typer.main
import yaml

from tests.support.commands import write
from tests.support.fleet import toolfleet
from toolfleet.cli import app
from toolfleet.settings import Settings
from toolfleet_language.project import load_project
from toolfleet_tools.preparer import ProjectPreparer

ROOT = Path(__file__).parents[2]
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")])
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|\s|bin/|\$\()toolfleet +([a-z-].*)")


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, *languages):
    return [(language, dedent(text)) for language, text in FENCED.findall(page.read_text()) if language in languages]


def prose(page):
    return FENCED.sub("", page.read_text())


def each_block(language, wanted=lambda page, text: True):
    return [
        pytest.param(text, id=f"{name(page)}-{number}")
        for page in PAGES
        for number, (_, text) in enumerate(blocks(page, language), 1)
        if wanted(page, text)
    ]


def is_whole_workflow(page, text):
    """The tutorial's belong to a project, and are run below."""
    return page != TUTORIAL and re.search(r"^tasks:", text, re.MULTILINE)


class Unpinned(ProjectPreparer):
    """Asks no package index."""

    def lock(self, language, requirements):
        return "unpinned"


@pytest.mark.parametrize("text", each_block("yaml", is_whole_workflow))
def test_a_whole_workflow_is_valid(tmp_path, text):
    preparer = Unpinned(tmp_path, Settings().cache_dir, None, "", print)
    assert load_project(write(tmp_path / "flow.yaml", text), preparer).workflows


@pytest.mark.parametrize("text", each_block("yaml"))
def test_a_yaml_block_is_yaml(text):
    assert yaml.compose(text)


@pytest.mark.parametrize("text", each_block("python"))
def test_a_python_block_compiles(text):
    compile(text, "block", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


def commands_shown(page):
    lines = re.findall(r"`([^`]+)`", prose(page).replace("\n", " "))
    for language, text in blocks(page, "sh", "console"):
        typed = text.replace("\\\n", " ").splitlines()
        lines += [line for line in typed if language == "sh" or line.startswith("$ ")]
    parts = (part for line in lines for part in re.split(r"&&| \| |;| # ", line))
    return [found[1] for part in parts if (found := COMMAND.search(part))]


def unknown_words(line):
    command, words = typer.main.get_command(app), re.findall(r"'[^']*'|\"[^\"]*\"|[\w./-]+", line)
    while hasattr(command, "commands") and words and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        if words[0] not in command.commands:
            return words[:1]
        command = command.commands[words.pop(0)]
    flags = {"--help", *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts))}
    return [word for word in words if word.startswith("--") and word not in flags]


def test_a_command_or_flag_that_does_not_exist_is_noticed():
    lines = ["tool walk .", "run . --inptu '{}'", "token create --role admin"]
    assert [unknown_words(line) for line in lines] == [["walk"], ["--inptu"], []]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_every_command_and_flag_exists(page):
    lines = commands_shown(page)
    if page.name == "cli.md":  # Its tables leave out the program's name.
        tables = re.findall(r"^\| Command \|.*?\n\n", prose(page), re.MULTILINE | re.DOTALL)
        cells = re.findall(r"^\| (`.*?) \|", "".join(tables), re.MULTILINE)
        lines += [line for cell in cells for line in re.findall(r"`([a-z][^`]*)`", cell)]
    assert {line: unknown for line in lines if (unknown := unknown_words(line))} == {}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not resolves(page, link)] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", TUTORIAL], ids=name)
def test_following_a_page_gives_the_output_that_it_shows(page, tmp_path):
    """A YAML block is saved under the name in its first line, and each `$` line is run."""
    assert blocks(page, "console")
    for language, text in blocks(page, "yaml", "console"):
        if language == "yaml":
            write(tmp_path / re.match(r"# (\S+)\n", text)[1], text)
            continue
        for line, shown in re.findall(r"^\$ toolfleet (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
            done = toolfleet(*shlex.split(line), cwd=tmp_path, env={"TOOLFLEET_SANDBOX": "none"})
            assert done.returncode in (0, 3), done.stdout + done.stderr
            assert set(shown.splitlines()) <= set((done.stderr + done.stdout).splitlines()), line
