"""The proxy's process. Each line on its stdin names a gate to serve."""

import asyncio
import os
import resource
import socket
import sys
import time
from contextlib import chdir, suppress
from pathlib import Path

from toolfleet_tools.guest.wire import GATE_SOCKET
from toolfleet_tools.network.layout import Layout
from toolfleet_tools.network.proxy import Proxy, read_rules

_SWEEP_SECONDS = 1.0


def serve(folder: Path) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS states a limit that it does not grant
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.run(_serve(folder))


async def _serve(folder: Path) -> None:
    """Until the worker is gone and so is every call that it left running."""
    orders = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
    servers: dict[Layout, tuple[asyncio.Server, Proxy]] = {}
    async for line in orders:
        layout = Layout(folder / line.decode().strip())
        if layout not in servers:
            with suppress(FileNotFoundError):  # it has been removed already
                proxy = Proxy(layout)
                servers[layout] = await asyncio.start_unix_server(proxy.serve, sock=_listen(layout)), proxy
        for removed in [each for each in servers if not each.folder.exists()]:
            server, proxy = servers.pop(removed)
            server.close()
            proxy.hang_up()
    while any((rules := read_rules(layout)) and rules.until > time.time() for layout in servers):
        await asyncio.sleep(_SWEEP_SECONDS)


def _listen(layout: Layout) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    draft = Path(f"{os.getpid()}.sock")
    with chdir(layout.door):  # a socket's path may have only about 100 bytes
        listener.bind(str(draft))
        listener.listen()
        draft.chmod(0o666)
        draft.replace(GATE_SOCKET)
    return listener


if __name__ == "__main__":
    os.chdir("/")
    serve(Path(sys.argv[1]))
