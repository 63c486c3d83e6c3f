"""Commands that are the fleet's processes."""

from enum import StrEnum
from typing import Annotated

import typer

from toolfleet.cli.serving import Host, Port

app = typer.Typer()


class Process(StrEnum):
    worker = "worker"
    scheduler = "scheduler"
    proxy = "proxy"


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


@app.command(rich_help_panel="Fleet")
def flower(host: Host = "127.0.0.1", port: Port = 5555) -> None:
    """Show workers, queues and tasks in Flower. Log in with any name, and an API token as the password."""
    from toolfleet.flower import run_flower
    from toolfleet.settings import read_settings

    run_flower(read_settings(), host, port)


@app.command(rich_help_panel="Fleet")
def proxy() -> None:
    """Serve host lists for this host's workers, where those run in containers."""
    from toolfleet.host_proxy import run_proxy
    from toolfleet.settings import read_settings

    run_proxy(read_settings())


@app.command(rich_help_panel="Fleet")
def probe(process: Annotated[Process, typer.Argument(help="The kind of process.")]) -> None:
    """Exit with 0 if such a process is well on this host, and else with 4. For health checks."""
    from toolfleet.settings import read_settings

    if process is Process.proxy:
        from toolfleet.host_proxy import probe_proxy

        probe_proxy(read_settings())
    else:
        from toolfleet.services import probe

        probe(read_settings(), process.value)
