"""Sockets that one thread uses and another may close."""

import select
import socket
from contextlib import suppress


def is_quiet(connection: socket.socket) -> bool:
    """It is open, and the other side has neither spoken nor hung up."""
    try:
        watch = select.poll()
        watch.register(connection, select.POLLIN)
        return not watch.poll(0)
    except ValueError:
        return False


def hang_up(connection: socket.socket) -> None:
    # Closing alone would not wake a thread that is blocked on it.
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
