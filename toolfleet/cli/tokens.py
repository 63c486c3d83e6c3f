"""Commands about API tokens."""

from enum import StrEnum
from typing import Annotated

import typer

from toolfleet.cli.common import JsonOption, open_session, open_session_of, print_json
from toolfleet.terminal.text import local_time, say

app = typer.Typer()
token_app = typer.Typer(help="Make, list and revoke API tokens.", no_args_is_help=True)
app.add_typer(token_app, name="token", rich_help_panel="Fleet")


class Role(StrEnum):
    viewer = "viewer"
    producer = "producer"
    approver = "approver"
    admin = "admin"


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
    from toolfleet.terminal.screen import print_table

    rows = [(token.id, token.role, local_time(token.created_at), token.name) for token in live]
    print_table(("Token", "Role", "Created", "Name"), rows, "There are no tokens.")


@token_app.command("revoke")
def revoke_token(token: Annotated[str, typer.Argument(help="A token's id, or a name for all that have it.")]) -> None:
    """End a token, and the streams that it has open."""
    from toolfleet_scheduler.store import tokens

    with open_session_of("such token") as session:
        for revoked in tokens.revoke(session.operations.store.connection, token):
            say(f'Revoked {revoked.id}, "{revoked.name}".')
