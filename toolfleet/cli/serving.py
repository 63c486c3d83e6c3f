"""Commands that serve the fleet to people and programs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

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


@token_app.command("create")
def create_token(
    role: Annotated[Role, typer.Option(help="What it may do.")],
    name: Annotated[str | None, typer.Option(help="Who uses it. Runs record this beside what it does.")] = None,
) -> None:
    """Print a new token. It is stored hashed, and cannot be shown again."""
    from toolfleet.session import Session
    from toolfleet.settings import read_settings
    from toolfleet_scheduler.store import tokens

    with Session(read_settings()) as session:
        secret, token = tokens.create(session.operations.store.connection, role.value, name)
    print(secret)
    typer.echo(f"Keep it now: it cannot be shown again. `toolfleet token revoke {token.id}` ends it.", err=True)


@token_app.command("list")
def list_tokens(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List the tokens that work."""
    from datetime import datetime

    from toolfleet.session import Session
    from toolfleet.settings import read_settings
    from toolfleet_language.values import to_json
    from toolfleet_scheduler.store import tokens

    with Session(read_settings()) as session:
        live = tokens.live(session.operations.store.connection)
    if as_json:
        print(to_json(live))
        return
    print(f"{'ID':12}  {'ROLE':8}  {'CREATED':16}  NAME")
    for token in live:
        print(f"{token.id}  {token.role:8}  {datetime.fromtimestamp(token.created_at):%Y-%m-%d %H:%M}  {token.name}")


@token_app.command("revoke")
def revoke_token(token: Annotated[str, typer.Argument(help="A token's id, or a name for all that have it.")]) -> None:
    """End a token, and the streams that it has open."""
    from toolfleet.session import Session
    from toolfleet.settings import read_settings
    from toolfleet_scheduler.store import tokens

    with Session(read_settings()) as session:
        for revoked in tokens.revoke(session.operations.store.connection, token):
            print(f"Revoked {revoked.id} ({revoked.name}).")
