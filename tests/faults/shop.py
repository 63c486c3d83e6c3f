"""A fleet on Docker with short leases, and one workflow, which charges an order at a recorder."""

import json
from contextlib import closing

from tests.support.fleet import Fleet
from tests.support.recorder import Recorder
from tests.support.sandboxes import until
from toolfleet_tools.sandbox.docker.backend import INSTALLATION_LABEL
from toolfleet_tools.sandbox.docker.engine import connect

LEASE = 2


def containers_of(installation):
    """The state of each, by name."""
    with closing(connect()) as api:
        found = api.containers(all=True, filters={"label": f"{INSTALLATION_LABEL}={installation}"})
    return {each["Names"][0].lstrip("/"): each["State"] for each in found if each["Names"]}


class Shop(Fleet):
    def __init__(self, folder):
        super().__init__(folder, "docker", LEASE, TOOLFLEET_POOL_SIZE=1)
        self.recorder = Recorder()
        task = {"id": "pay", "tool": "charge", "with": {"order": "{{ input }}"}}
        self.deploy(json.dumps({"tools": [self.recorder.tool(retry=1)], "tasks": [task]}))

    def together(self, *processes):
        return [self.await_ready(process) for process in processes]

    def begin(self, order="A"):
        """Start a run, and keep its tool waiting before its effect. Gives the container's name."""
        self.recorder.after_start.clear()
        self.start(order, id=order)
        until(lambda: order in self.recorder.starts)
        return self.placed(order)

    def placed(self, order):
        named = self.redis.client.hgetall("tf:containers")
        return next(name for name, ref in named.items() if ref == f"{order}/pay")

    def containers(self):
        return containers_of(self.installation)

    def member(self, process):
        return next((each for each in self.operations.members() if each.pid == process.pid), None)

    def attempts(self, order="A"):
        return self.operations.step(order, "pay").attempts

    def charged_once(self, order="A"):
        """Let the tool go on, see that it ran once and that the run has its receipt, and give that attempt."""
        self.recorder.open()
        assert [self.result(order)] == self.recorder.receipts(order)
        assert self.recorder.starts.count(order) == 1
        # A loaded machine may lose a short lease before a call is sent, which uses up nothing.
        (attempt,) = (each for each in self.attempts(order) if each.verdict != "unsent")
        return attempt

    def close(self):
        self.recorder.close()
        super().close()
