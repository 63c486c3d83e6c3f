"""Commands about a project's files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolfleet.cli import common
from toolfleet.cli.common import IdOption, InputOption, JsonOption, MockOption, PathArgument, ProfileOption
from toolfleet.terminal.text import command, counted, say, show

if TYPE_CHECKING:
    from toolfleet_language.definitions.bundle import Bundle

app = typer.Typer()
tool = typer.Typer(no_args_is_help=True)
_PANEL = "Projects"
app.add_typer(tool, name="tool", help="List a project's tools, or call one.", rich_help_panel=_PANEL)


@app.command(rich_help_panel=_PANEL)
def init(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="It is made if it does not exist.")] = Path(),
) -> None:
    """Write a starter project."""
    from toolfleet.starter import write_starter

    show("\n".join(str(folder / name) for name in write_starter(folder)))
    path = str(folder)
    say(f"\nTest it, with no key and no Docker:\n  {command('test', path)}")
    say(f"Run its tools for real, with a scripted model:\n  {command('run', path, '--scenario', 'real-tools')}")
    say(f"Copy .env.example to .env and give a key, and run it all:\n  {command('run', path)}")


@app.command(rich_help_panel=_PANEL)
def validate(path: PathArgument = Path(), profile: ProfileOption = None) -> None:
    """Check a project, and report every problem with its file and line."""
    from toolfleet.settings import read_settings
    from toolfleet_language.runnable import check_profile

    settings = read_settings()
    bundle = common.build_bundle(path, settings, profile)
    check_profile(bundle, fleet=settings.redis_url is not None)
    show(f'Project "{bundle.project}" is valid: {_workflows(bundle)}.')


@app.command(rich_help_panel=_PANEL)
def deploy(path: PathArgument, profile: ProfileOption = None) -> None:
    """Check a project and make it current. Live runs keep the definition that they began with."""
    from toolfleet_language.project import project_root

    with common.open_session() as session:
        bundle = common.build_bundle(path, session.settings, profile)
        session.remember_project(bundle, project_root(path))
        session.operations.deploy(bundle)
        show(f'Deployed project "{bundle.project}" with profile "{bundle.profile}": {_workflows(bundle)}.')
        if session.is_local and any(workflow.schedule for workflow in bundle.workflows.values()):
            say("In local mode, schedules fire only while `toolfleet dev` runs.")


def _workflows(bundle: "Bundle") -> str:
    count = counted(len(bundle.workflows), "workflow")
    return f"{count} ({', '.join(bundle.workflows)})" if 0 < len(bundle.workflows) <= 10 else count


@app.command(rich_help_panel=_PANEL)
def schema() -> None:
    """Print the language's JSON Schema, for editors."""
    from toolfleet_language.project import json_schema

    common.print_json(json_schema())


@tool.command("list")
def list_tools(path: PathArgument = Path(), profile: ProfileOption = None, as_json: JsonOption = False) -> None:
    """List the tools that a project declares."""
    from toolfleet.building import preparing
    from toolfleet.settings import read_settings
    from toolfleet_language.project import load_tools

    settings = read_settings()
    with preparing(path, settings, say) as preparer:
        tools = load_tools(path, preparer, profile=profile, limits=settings.limits).values()
    languages = {each.id: each.code.language if each.code else None for each in tools}
    if as_json:
        shown = ("description", "input_schema", "output_schema", "network", "resources", "where")
        common.print_json(
            [
                {"id": each.id, "language": languages[each.id], **{name: getattr(each, name) for name in shown}}
                for each in tools
            ]
        )
        return
    from toolfleet.terminal.screen import print_table

    rows = [
        (
            each.id,
            languages[each.id] or "",
            ", ".join((each.input_schema or {}).get("properties", ())),
            each.description,
        )
        for each in tools
    ]
    print_table(("Tool", "Language", "Input", "Description"), rows, "It declares no tools.")


@tool.command("run")
def run_tool(
    path: PathArgument,
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="The tool's id.")],
    input: InputOption = None,
    id: IdOption = None,
    profile: ProfileOption = None,
    mock: MockOption = False,
) -> None:
    """Call one tool as a workflow would, and print its result as JSON."""
    with common.open_session() as session:
        from toolfleet_language.project import load_tool_call, project_root

        settings = session.settings
        root, value = project_root(path), common.read_json(input, "--input", settings)
        session.start_crew()

        from toolfleet.building import preparing
        from toolfleet.cli.following import run_bundle

        with preparing(path, settings, say) as preparer:
            bundle = load_tool_call(path, tool, preparer, profile=profile, limits=settings.limits)
        run_bundle(session, bundle, tool, value, id=id, mode=common.mode_of(mock), root=root)
