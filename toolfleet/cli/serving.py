"""Commands that serve the fleet to people and programs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from toolfleet.cli.common import JsonOption, PathArgument, ProfileOption, open_session, open_session_of, print_json
from toolfleet.terminal.text import local_time, say

app = typer.Typer()
token_app = typer.Typer(help="Make, list and revoke API tokens.", no_args_is_help=True)
app.add_typer(token_app, name="token", rich_help_panel="Fleet")

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")]


class Role(StrEnum):
    viewer = "viewer"
    producer = "producer"
    approver = "approver"
    admin = "admin"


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


@token_app.command("create")
def create_token(
    role: Annotated[Role, typer.Option(help="What it may do.")],
    name: Annotated[str | None, typer.Option(help="Who uses it. Runs record this beside what it does.")] = None,
) -> None:
    """Print a new token. It is stored hashed, and cannot be shown again."""
    from toolfleet_scheduler.store import tokens

    with open_session() as session:
        secret, token = tokens.create(session.operations.store.connection, role.value, name)
    print(secret)
    say(f"Keep it now: it cannot be shown again. `toolfleet token revoke {token.id}` ends it.")


@token_app.command("list")
def list_tokens(as_json: JsonOption = False) -> None:
    """List the tokens that work."""
    from toolfleet_scheduler.store import tokens

    with open_session() as session:
        live = tokens.live(session.operations.store.connection) if session.has_state else []
    if as_json:
        print_json(live)
        return
    print(f"{'ID':12}  {'ROLE':8}  {'CREATED':19}  NAME")
    for token in live:
        print(f"{token.id}  {token.role:8}  {local_time(token.created_at)}  {token.name}")


@token_app.command("revoke")
def revoke_token(token: Annotated[str, typer.Argument(help="A token's id, or a name for all that have it.")]) -> None:
    """End a token, and the streams that it has open."""
    from toolfleet_scheduler.store import tokens

    with open_session_of("such token") as session:
        for revoked in tokens.revoke(session.operations.store.connection, token):
            say(f'Revoked {revoked.id}, "{revoked.name}".')
