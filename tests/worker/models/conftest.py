import pytest

from tests.support.model_server import ModelServer
from toolfleet_language.definitions.agents import Model
from toolfleet_scheduler.conversation import Brief, Prompt, ToolSpec, Turn
from toolfleet_tools.event_loop import EventLoop
from toolfleet_worker.models.gateway import ModelGateway

ORDER = {
    "type": "object",
    "properties": {"order": {"type": "string"}, "note": {"type": "string"}},
    "required": ["order"],
}
BRIEF = Brief("You settle bills.", (ToolSpec("charge", "Charge an order.", ORDER), ToolSpec("refund", "Undo.", ORDER)))


class Caller:
    """Asks the test's server through a gateway on a real loop thread, as a worker does."""

    def __init__(self, server):
        self.server = server
        self.loop = EventLoop()
        self.gateway = ModelGateway()

    def start(self, provider, *entries, model=None, on_text=lambda text: None, brief=BRIEF, **keys):
        turn = Turn(brief, entries or (Prompt("Charge A1."),), **keys)
        rendered = Model(**self.server.model(provider) | (model or {}))
        return self.loop.submit(self.gateway.take_turn(rendered, turn, on_text))

    def __call__(self, *arguments, **keys):
        return self.start(*arguments, **keys).result()


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def ask(server):
    caller = Caller(server)
    yield caller
    caller.loop.submit(caller.gateway.close()).result()
    caller.loop.close()
