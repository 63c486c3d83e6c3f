"""Whatever the product has, the manual names."""

import re
from pathlib import Path

import typer.main

from toolfleet.api.app import CALLS
from toolfleet.cli import app
from toolfleet.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"


def commands(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from ((f"{name} {inner}", each) for inner, each in commands(command))
        else:
            yield name, command


def test_the_settings_page_has_every_setting_and_no_other():
    rows = set(re.findall(r"^\| `TOOLFLEET_(\w+)`", (DOCS / "settings.md").read_text(), re.MULTILINE))
    assert rows == {name.upper() for name in Settings.model_fields} | {"ADMIN_TOKEN_FILE", "TOKEN"}


def test_the_command_lines_page_has_every_command_with_its_flags():
    lines = (DOCS / "cli.md").read_text().splitlines()
    for name, command in commands(typer.main.get_command(app)):
        rows = " ".join(line for line in lines if re.search(rf"`{name}[ `]", line))
        flags = {flag for option in command.params for flag in option.opts if flag.startswith("--")}
        assert rows, name
        assert flags - set(re.findall(r"--[a-z-]+", rows)) <= {"--json", "--step"}, name


def test_the_http_page_has_every_route():
    page = (DOCS / "http.md").read_text()
    assert [
        call.route.path
        for call in CALLS
        if f"/{call.route.path.rpartition('/')[2]}`".replace("{run}", "RUN") not in page
    ] == []
