"""One host-list proxy for all of a host's workers. A worker's own would die with that worker's container."""

import logging
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

from toolfleet.logs import set_up_logging
from toolfleet.settings import Settings
from toolfleet_language.errors import UnavailableError
from toolfleet_tools.network.server import serve

log = logging.getLogger("toolfleet.proxy")


def run_proxy(settings: Settings) -> None:
    set_up_logging(settings)
    pipe = _pipe(settings)
    try:
        pipe.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.mkfifo(pipe, 0o600)
        # Open for writing too, or it would end whenever no worker has it open.
        orders = os.open(pipe, os.O_RDWR)
    except OSError as error:
        raise UnavailableError(f"Cannot use {pipe}: {error.strerror}.") from None
    os.dup2(orders, sys.stdin.fileno())
    Thread(target=_order_open_gates, args=(pipe,), daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log.info("The proxy is ready, for %s.", pipe.parent)
    with suppress(KeyboardInterrupt):
        serve(pipe.parent)


def probe_proxy(settings: Settings) -> None:
    try:
        os.close(os.open(_pipe(settings), os.O_WRONLY | os.O_NONBLOCK))
    except OSError:
        raise UnavailableError(f"No proxy serves {settings.cache_dir}.") from None


def _pipe(settings: Settings) -> Path:
    """Workers write the name of each new gate here."""
    return settings.cache_dir.absolute() / "gates" / "orders"


def _order_open_gates(pipe: Path) -> None:
    """Those that the proxy before this one served."""
    with pipe.open("wb", buffering=0) as orders:
        orders.writelines(f"{gate.name}\n".encode() for gate in pipe.parent.iterdir() if gate.is_dir())
