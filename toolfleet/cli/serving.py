"""Commands that serve the fleet to people and programs."""

import typer

app = typer.Typer()
