import socket
from contextlib import chdir

import psutil

from tests.support.fleet import Fleet
from tests.support.sandboxes import until
from toolfleet_tools.guest.wire import GATE_SOCKET
from toolfleet_tools.network.gates import Gates


def tunnel(gate, server):
    """Both ends of a connection through the gate, as a tool would make it."""
    near = socket.socket(socket.AF_UNIX)
    near.settimeout(60)
    with chdir(gate.door):
        until(lambda: near.connect_ex(GATE_SOCKET) == 0)
    near.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % server.getsockname()[1])
    assert near.recv(100).startswith(b"HTTP/1.1 200")
    return near, server.accept()[0]


def test_the_hosts_proxy_serves_a_workers_gates_without_that_worker_and_again_after_its_own_death(tmp_path):
    with (
        Fleet(tmp_path, TOOLFLEET_CACHE_DIR=tmp_path / "cache") as fleet,
        socket.create_server(("127.0.0.1", 0)) as far,
    ):
        proxy = fleet.await_ready(fleet.spawn("proxy"))
        assert fleet.command("probe", "proxy").returncode == 0
        children, gates = set(psutil.Process().children()), Gates(tmp_path / "cache/gates")
        gate = gates.create("toolfleet-1")
        assert set(psutil.Process().children()) <= children, "the worker started a proxy of its own"
        gate.open((f"127.0.0.1:{far.getsockname()[1]}",), (), 600)
        gates.close()

        for _ in ("first proxy", "its successor"):
            tool, server = tunnel(gate, far)
            with tool, server:
                server.sendall(b"paid")
                assert tool.recv(4) == b"paid"
            proxy.kill()
            proxy.wait()
            assert fleet.command("probe", "proxy").returncode == 4
            proxy = fleet.await_ready(fleet.spawn("proxy"))

        proxy.terminate()
        assert proxy.wait() == 0
