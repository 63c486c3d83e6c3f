"""The runs: what they are, what each must give, and settling those in doubt from the recorder."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.support.model_server import Answer, ToolCall
from toolfleet.building import build
from toolfleet_language.definitions.testing import Mode

_MOCKED = {
    "chain": lambda n: 2 * (n + 1) + 3,
    "fan-out": lambda n: {"each": list(range(n, n + 6)), "child": 2 * (n + 1) + 3},
    "wait": lambda n: {"n": n + 7},
    "scripted-agent": lambda n: {"n": n, "said": "done"},
}
_MODES = {name: Mode(mock=True) for name in _MOCKED} | {"scripted-agent": Mode(mock=True, scenario="script")}
_PAYING = ("payment", "payment", "paying-agent")
_TWIN_SHARE = 0.2


@dataclass(frozen=True)
class Run:
    id: str
    workflow: str
    n: int
    order: str | None = None


def clerk(request):
    """The model of the paying agent."""
    if request.results:
        return Answer(request.results[-1], delay=0.1)
    return Answer(calls=[ToolCall("charge", {"order": request.prompts[-1]})], delay=0.1)


class Workload:
    def __init__(self, fleet, recorder, model, random):
        self._operations, self._recorder, self._random = fleet.operations, recorder, random
        self.runs, self.orders = [], []
        self.held = []
        """The step of each call that was in doubt, and whether its effect had happened."""
        project = shutil.copytree(Path(__file__).parent / "project", fleet.folder / "project")
        (project / "tools").mkdir()
        (project / "tools/charge.yaml").write_text(json.dumps(recorder.tool(concurrency={"limit": 6})))
        with (project / "toolfleet.yaml").open("a") as file:
            file.write(f"models: [{json.dumps(model.model(id='clerk', default=True))}]\n")
        self._operations.deploy(build(project, fleet.settings))

    def grow_to(self, runs, orders):
        while len(self.orders) < orders:
            self.add_order()
        while len(self.runs) < runs:
            self.add(self._random.choice(list(_MOCKED)))

    def add_order(self):
        """Some orders are asked for by two runs at once, which must share one effect."""
        self.orders.append(order := f"order-{len(self.orders)}")
        for _ in range(2 if self._random.random() < _TWIN_SHARE else 1):
            self.add(self._random.choice(_PAYING), order=order)

    def add(self, workflow, count=1, order=None):
        runs = [Run(f"{workflow}-{n}", workflow, n, order) for n in range(len(self.runs), len(self.runs) + count)]
        self.runs += runs
        inputs = [{"n": run.n, "order": order} for run in runs]
        self._operations.start(workflow, inputs, [run.id for run in runs], _MODES.get(workflow, Mode()))
        if workflow == "wait":
            for run in runs:
                self._operations.signal(run.id, "go", "chaos", 7)

    def order_of(self, run):
        return self.runs[int(run.rpartition("-")[2])].order

    def outputs_allowed(self, run):
        return self._recorder.receipts(run.order) if run.order else [_MOCKED[run.workflow](run.n)]

    def unfinished(self):
        counts = self._operations.counts()
        return counts["running"] + counts["waiting"]

    def settle_doubts(self):
        """As a person would, who looks the order up at the payment provider."""
        for ask in self._operations.asks():
            if ask.kind == "doubt":
                receipts = self._recorder.receipts(self._operations.step(ask.run, ask.path).input["order"])
                self.held.append((f"{ask.run}/{ask.path}", bool(receipts)))
                how, output = ("output", receipts[0]) if receipts else ("retry", None)
                self._operations.resolve(ask.run, how, "chaos", ask.path, output)
