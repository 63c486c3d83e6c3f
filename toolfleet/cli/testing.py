"""Commands for starting and testing a project."""

import typer

app = typer.Typer()
