"""The API's process."""

import logging
import os
import signal
import socket
from contextlib import closing
from pathlib import Path

import uvicorn

from toolfleet.api.app import create_app
from toolfleet.api.endpoints import Endpoints
from toolfleet.api.webhooks import Secrets
from toolfleet.logs import set_up_logging
from toolfleet.session import Session
from toolfleet.settings import Settings
from toolfleet_language.errors import InvalidError
from toolfleet_language.reading import read_text
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.store import tokens
from toolfleet_scheduler.store.connection import Connection

log = logging.getLogger("toolfleet.api")
FILE_TOKEN = "admin-token-file"


def run_server(settings: Settings, host: str, port: int, admin_token_file: Path | None) -> None:
    settings.fleet_url("The API")
    set_up_logging(settings)
    with listen(host, port) as listener, Session(settings) as session:
        if admin_token_file is not None:
            _take_admin_token(session.operations.store.connection, admin_token_file)
        operations = session.operations
        log.info("The API is ready, on %s", url_of(listener))
        serve(listener, operations, lambda slug: os.environ)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InvalidError(f"Cannot listen on {host}:{port}: {error.strerror}. Change --port or --host.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(listener: socket.socket, operations: Operations, secrets: Secrets) -> None:
    """Until SIGINT or SIGTERM."""
    with closing(Endpoints(operations)) as endpoints:
        config = uvicorn.Config(
            create_app(endpoints, secrets),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        # Uvicorn raises the signal again once it has stopped, which by default would skip our clean-up.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        server.run([listener])


def _take_admin_token(connection: Connection, path: Path) -> None:
    """The file's token replaces the one that it held before."""
    secret = read_text(path, 4096).strip()
    try:
        token = tokens.add(connection, secret, "admin", FILE_TOKEN)
    except InvalidError as error:
        raise InvalidError(f"{path}: {error}") from None
    if token.revoked_at is not None:
        log.warning("The token in %s has been revoked, and stays so. Put a new one there.", path)
        return
    for other in tokens.live(connection):
        if other.name == FILE_TOKEN and other.id != token.id:
            tokens.revoke(connection, other.id)
