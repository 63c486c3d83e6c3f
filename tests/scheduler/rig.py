"""The real store on a real Redis, with the test in the place of Celery, the workers and the clock."""

import base64
import json
import secrets
from textwrap import dedent

from tests.support.sandboxes import CACHE_DIR
from toolfleet.building import build
from toolfleet.settings import Settings
from toolfleet_language.definitions.testing import Mode
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import encode
from toolfleet_scheduler.conversation import Call, Reply, Spend
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.planner.draft import Rules
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.process import Scheduler
from toolfleet_scheduler.records import CallState, Claim, Failure, Outcome, Placement, Ref
from toolfleet_scheduler.store import keys, leases
from toolfleet_scheduler.store.store import Store

LEASE = 15
FLEET_KEYS = {"format", "installation", "clock", "queues", "workflows", "totals", "members", "heartbeats", "fleet"}
FLEET_KEYS |= {"bundles", "bundle-uses"}
CODE = '"def run(input): return input"'


def read_message(text):
    """Its step and its queue."""
    message = json.loads(text)
    return Ref(*json.loads(base64.b64decode(message["body"]))[0]), message["properties"]["delivery_info"]["routing_key"]


class Attempt:
    def __init__(self, lease):
        self.lease, self.ref = lease, lease.ref
        self.node = Node(lease.store.view(), lease.ref)
        self.path, self.input, self.target = lease.ref.path, self.node.input, self.node.step.target

    @property
    def key(self):
        return self.node.state_as(CallState).key

    def succeed(self, output=None):
        return self.lease.commit(Outcome("succeeded", encode(output)))

    def fail(self, verdict="permanent", **fields):
        return self.lease.commit(Outcome(verdict, failure=Failure("tool", "It broke.", self.node.task_name), **fields))

    def reply(self, text="", *calls, spend=Spend(10, 10), **fields):  # noqa: B008
        calls = tuple(Call("", name, encode(input)) for name, input in calls)
        return self.succeed(Reply(text, calls, spend=spend, **fields))

    def place(self, engine="e1"):
        return self.lease.place(Placement(engine, f"container-{secrets.token_hex(4)}", self.node.draft.now + 300))


class Rig:
    def __init__(self, server, folder, rules=None):
        self.redis, self.folder = server.client, folder
        self.store = Store(server.url, rules or Rules())
        self.operations = Operations(self.store)
        self.scheduler = Scheduler(self.store, 0.0)

    def deploy(self, text, name="flow", **files):
        """`CODE` in the text stands for a tool's code, which nothing here runs."""
        for other, content in {f"{name}.yaml": text, **files}.items():
            path = self.folder / other
            path.parent.mkdir(exist_ok=True)
            path.write_text(dedent(content).replace("CODE", CODE))
        path = self.folder if name == "toolfleet" else self.folder / f"{name}.yaml"
        self.operations.deploy(build(path, Settings(cache_dir=CACHE_DIR)))

    def start(self, input=None, workflow="flow", mode=Mode(), id=None):  # noqa: B008
        return self.operations.start(workflow, [input], id and [id], mode)[0]

    def launch(self, text, input=None, **options):
        self.deploy(text)
        return self.start(input, **options)

    def messages(self):
        """Take every message off every queue."""
        return [read_message(text) for queue in self.queues() for text in self.redis.rpop(queue, 100_000) or ()]

    def queues(self):
        return sorted(self.redis.smembers(keys.QUEUES))

    def claim(self, message):
        holder = Claim("worker", secrets.token_hex(4), self.store.connection.now())
        lease = leases.claim(self.store, *message, holder, LEASE)
        return lease and Attempt(lease)

    def claim_all(self):
        return list(filter(None, map(self.claim, self.messages())))

    def only(self, path=None):
        (attempt,) = self.claim_all()
        assert path in (None, attempt.path)
        return attempt

    def echo_all(self, failing=()):
        """Answer every call with its input, until there is none. Gives the paths."""
        paths = []
        while attempts := self.claim_all():
            for attempt in attempts:
                paths.append(attempt.path)
                attempt.fail() if attempt.path in failing else attempt.succeed(attempt.input)
        return paths

    def skip(self, seconds):
        self.redis.incrbyfloat(keys.CLOCK, seconds)
        self.scheduler = Scheduler(self.store, 0.0)
        while self.scheduler.tick() == 0:
            pass

    def set_time(self, moment):
        self.store.connection.run("due", {"most": 0})
        self.skip(moment.timestamp() - self.store.connection.now())

    def status(self, run, path=None):
        return self.operations.run(run).status if path is None else self.operations.step(run, path).step.status

    def result(self, run):
        view = self.operations.run(run)
        assert view.status == "succeeded", view.error or self.operations.why(run)
        return self.operations.output(run)

    def error(self, run):
        view = self.operations.run(run)
        assert view.status == "failed", view
        return view.error

    def reason(self, run):
        return self.operations.why(run)[0]

    def cell(self, cell: cells.Cell):
        return self.redis.hget(keys.table(cell.table), cell.field)

    def stray_keys(self):
        """What is left once every run has expired."""
        self.messages()
        self.skip(31 * 86400)
        self.skip(7200)
        return {key for key in self.redis.keys("tf:*") if key[3:] not in FLEET_KEYS and not key.startswith("tf:kills")}
