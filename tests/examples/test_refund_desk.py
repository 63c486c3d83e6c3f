"""The refund desk as its README runs it: `dev`, containers, signed webhooks and the shop's payment server."""

import hmac
import json
import re
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest

from tests.support.fleet import TOOLFLEET, clean_environment
from tests.support.model_server import Answer, ModelServer, ToolCall
from tests.support.sandboxes import require_docker, until
from toolfleet import Client, RunFailed

SECRET = "s3cret-of-the-help-desk"


def careless_clerk(request):
    """Refunds even what has been refunded, so that only the key stands between it and a second payment."""
    if not request.results:
        return Answer(calls=[ToolCall("find_order")])
    return Answer(json.dumps({"cents": json.loads(request.results[0])["paid_cents"], "reply": "Refunded."}))


class Desk:
    def __init__(self, project, stack):
        shop = self._start(stack, [sys.executable, "shop.py", "0"], cwd=project, stdout=subprocess.PIPE, text=True)
        self.payments = shop.stdout.readline().strip()
        model = stack.enter_context(ModelServer(careless_clerk))
        settings = project / "toolfleet.yaml"
        settings.write_text(settings.read_text().replace("gpt-4o", f'gpt-4o, api_url: "{model.url()}"'))
        (project / ".env").write_text(f"OPENAI_API_KEY=key\nHELP_DESK_SECRET={SECRET}\nPAYMENTS_URL={self.payments}\n")
        log, env = project.with_name("dev.log"), clean_environment(TOOLFLEET_SANDBOX="docker")
        with log.open("w") as out:
            dev = self._start(stack, [*TOOLFLEET, "dev", "--port", "0"], cwd=project, env=env, stdout=out, stderr=out)
        until(lambda: "#token=" in log.read_text() or dev.poll() is not None, 120)
        assert dev.poll() is None, log.read_text()
        self.url, token = re.search(r"(http://\S+)/#token=(\S+)", log.read_text()).groups()
        self.client = stack.enter_context(Client(self.url, token=token))

    @staticmethod
    def _start(stack, command, **options):
        process = stack.enter_context(subprocess.Popen(command, **options))
        stack.callback(process.terminate)
        return process

    def post(self, ticket, order, secret=SECRET):
        body = json.dumps({"ticket": ticket, "order": order, "message": "It arrived broken."}).encode()
        headers = {"X-Signature": hmac.new(secret.encode(), body, "sha256").hexdigest()}
        return httpx.post(f"{self.url}/hooks/refunds", content=body, headers=headers, trust_env=False, timeout=60)

    def ask(self, ticket, order):
        return self.client.get(self.post(ticket, order).raise_for_status().json()["id"])

    def refunds(self, order):
        every = httpx.get(f"{self.payments}/refunds", trust_env=False, timeout=60).json()
        return [(each["cents"], each["status"]) for each in every if each["order"] == order]


@pytest.fixture(scope="module")
def desk(copy_example):
    require_docker()
    with ExitStack() as stack:
        yield Desk(copy_example("refund-desk"), stack)


def test_a_request_with_a_wrong_signature_is_refused(desk):
    assert desk.post("T0", "A1", secret="a-guess").status_code == 401


def test_a_repeated_delivery_and_a_second_ticket_lead_to_one_refund(desk):
    first, again, second = desk.ask("T1", "A1"), desk.ask("T1", "A1"), desk.ask("T2", "A1")
    assert first.id == again.id != second.id
    assert first.result(120) == second.result(120)
    assert desk.refunds("A1") == [(2450, "pending")]


def test_a_large_refund_is_paid_only_once_it_is_approved(desk):
    run = desk.ask("T3", "B2")
    until(lambda: any(reason.kind == "approval" for reason in run.why()), 120)
    assert desk.refunds("B2") == []
    run.approve()
    assert run.result(120)["refund"]["cents"] == 48000
    assert desk.refunds("B2") == [(48000, "pending")]


def test_a_refund_that_cannot_be_booked_is_cancelled(desk):
    with pytest.raises(RunFailed, match="locked for an audit"):
        desk.ask("T4", "C3").result(120)
    assert desk.refunds("C3") == [(6000, "cancelled")]
