"""Commands that are the fleet's processes."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command(rich_help_panel="Fleet")
def worker(
    concurrency: Annotated[
        int | None, typer.Option(help="How many calls and model turns at once. Default: 16.")
    ] = None,
    queues: Annotated[str | None, typer.Option(help="The queues to serve, with commas. Default: celery.")] = None,
) -> None:
    """Run tool calls and model turns."""
    from toolfleet.services import run_worker
    from toolfleet.settings import read_settings

    run_worker(read_settings(concurrency=concurrency, queues=queues))


@app.command(rich_help_panel="Fleet")
def scheduler() -> None:
    """Fire timers and schedules, and recover what dead workers leave."""
    from toolfleet.services import run_scheduler
    from toolfleet.settings import read_settings

    run_scheduler(read_settings())
