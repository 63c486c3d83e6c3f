"""Commands that serve the fleet to people and programs."""

from pathlib import Path
from typing import Annotated

import typer

from toolfleet.cli.common import PathArgument, ProfileOption

app = typer.Typer()

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")]


@app.command(rich_help_panel="Fleet")
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    admin_token_file: Annotated[
        Path | None, typer.Option(envvar="TOOLFLEET_ADMIN_TOKEN_FILE", help="A file that holds an admin token.")
    ] = None,
) -> None:
    """Serve the HTTP API, webhooks, metrics and the dashboard."""
    from toolfleet.api.server import run_server
    from toolfleet.settings import read_settings

    run_server(read_settings(), host, port, admin_token_file)


@app.command(rich_help_panel="Projects")
def dev(
    path: PathArgument = Path(), profile: ProfileOption = None, host: Host = "127.0.0.1", port: Port = 8000
) -> None:
    """Run a project locally, with its schedules, webhooks and the dashboard, and reload it at every save."""
    from toolfleet.dev import run_dev
    from toolfleet.settings import read_settings

    run_dev(read_settings(), path, profile, host, port)


@app.command(rich_help_panel="Fleet")
def mcp(
    url: Annotated[str | None, typer.Option(help="Go through the HTTP API, with the token in TOOLFLEET_TOKEN.")] = None,
    wait: Annotated[
        str, typer.Option(metavar="DURATION", help="How long a call waits before it answers with the run's id.")
    ] = "45s",
) -> None:
    """Offer the deployed workflows as MCP tools, on standard input and output."""
    import asyncio
    import os

    from toolfleet.client.asynchronous import AsyncClient
    from toolfleet.mcp_server import WorkflowTools
    from toolfleet_language.errors import InvalidError
    from toolfleet_language.values import parse_duration

    token = os.environ.get("TOOLFLEET_TOKEN") if url else None
    if url and not token:
        raise InvalidError(
            "--url needs a token in TOOLFLEET_TOKEN. `toolfleet token create --role producer` makes one."
        )
    asyncio.run(WorkflowTools(AsyncClient(url, token=token), parse_duration(wait)).serve())
