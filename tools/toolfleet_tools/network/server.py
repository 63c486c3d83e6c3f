"""The proxy's process. Each line on its stdin names a gate to serve."""

import asyncio
import os
import socket
import sys
import time
from contextlib import chdir, suppress
from pathlib import Path

from toolfleet_tools.guest.wire import GATE_SOCKET
from toolfleet_tools.network.layout import Layout
from toolfleet_tools.network.proxy import Proxy, read_rules

_SWEEP_SECONDS = 1.0


async def serve(folder: Path) -> None:
    """Until the worker is gone and so is every call that it left running."""
    orders = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
    servers: dict[Layout, asyncio.Server] = {}
    async for line in orders:
        layout = Layout(folder / line.decode().strip())
        if layout not in servers:
            with suppress(FileNotFoundError):  # it has been removed already
                servers[layout] = await asyncio.start_unix_server(Proxy(layout).serve, sock=_listen(layout))
        for removed in [each for each in servers if not each.folder.exists()]:
            servers.pop(removed).close()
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
    asyncio.run(serve(Path(sys.argv[1])))
