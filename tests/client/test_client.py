"""Each test runs over Redis and over HTTP."""

import asyncio
import datetime
import json
import pickle
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest
from celery import Celery
from opentelemetry.sdk.trace import TracerProvider

import toolfleet
from tests.support.api import make_token
from tests.support.model_server import Answer, ModelServer
from tests.support.sandboxes import until
from toolfleet import AsyncClient, AsyncRun, Client, Run, RunFailed

TOOL = """
from pydantic import BaseModel
from toolfleet import ScriptTool

class Number(BaseModel):
    n: int

class Double(ScriptTool[Number, Number]):
    def execute(self, input):
        print("doubling")
        return Number(n=input.n * 2)
"""


@pytest.fixture(scope="module")
def workers(fleet):
    fleet.up()


def test_the_same_id_is_the_same_run(client, request):
    id = f"same:{request.node.callspec.id}@1.0+a=b"
    assert client.start("echo", {"n": 1}, id=id).id == id
    assert client.run("echo/echo", {"n": 1}, id=id) == client.get(id).result(timeout=0) == {"n": 1}
    with pytest.raises(toolfleet.ConflictError, match="another input"):
        client.start("echo", {"n": 2}, id=id)


def test_a_workflow_with_letters_that_no_run_id_holds_can_be_started(fleet, client):
    fleet.deploy("tasks: [{type: aggregate, outputs: {ok: true}}]", "café")
    assert client.run("café") == {"ok": True}


def test_values_come_back_as_json_has_them(client):
    input = {"day": datetime.date(2027, 1, 2), "pair": (1, 2), "text": "é\u2028\x85", "big": 2**70, "none": None}
    assert client.run("echo", input) == {**input, "day": "2027-01-02", "pair": [1, 2]}


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda client: client.start("ehco"), toolfleet.NotFoundError, 'Did you mean "echo"'),
        (lambda client: client.start("echo", {"n": "x"}), toolfleet.SchemaError, '"n"'),
        (lambda client: client.start("echo", {"n": object()}), toolfleet.InvalidError, "not JSON"),
        (lambda client: client.start("echo", id=5), toolfleet.InvalidError, "id"),
        (lambda client: client.start_many("echo", {"n": 1}), toolfleet.InvalidError, "lists"),
        (lambda client: client.start_many("echo", [{}], ids=[]), toolfleet.InvalidError, "1 inputs and 0 ids"),
        (lambda client: client.get(".."), toolfleet.NotFoundError, r'"\.\."'),
        (lambda client: client.get("a?b#c"), toolfleet.NotFoundError, r"a\?b#c"),
        (lambda client: client.start("echo").approve(), toolfleet.ConflictError, "No step"),
        (lambda client: client.deploy("no/such/folder"), toolfleet.DefinitionError, "no such file"),
        (lambda client: client.deploy(".", tools=[print]), toolfleet.InvalidError, "ScriptTool"),
        (lambda client: (client.close(), client.start("echo")), toolfleet.InvalidError, "closed"),
    ],
)
def test_a_mistake_raises_the_same_error_either_way(client, mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(client)


def test_a_run_is_rejected_retried_approved_and_forked(client):
    run = client.start("gate", {"n": 1})
    with pytest.raises(TimeoutError, match="still waiting"):
        run.result(timeout=0.05)
    assert [reason.kind for reason in run.why()] == ["approval"]
    assert run.id in [ask.run for ask in client.asks(1000)]

    run.reject("too dear")
    with pytest.raises(RunFailed, match="too dear") as failure:
        run.result()
    assert pickle.loads(pickle.dumps(failure.value)).error.kind == "rejected"

    run.retry()
    run.approve(step="ask")
    assert (run.result(), run.status(), run.step("ask").step.status) == ({"n": 1}, "succeeded", "succeeded")

    fork = run.fork("ask")
    fork.pause()
    assert isinstance(fork, Run) and (fork.status(), fork.show().forked_from) == ("paused", run.id)
    fork.resume()
    fork.cancel()
    with pytest.raises(RunFailed, match="was cancelled"):
        fork.result()


def test_events_come_live_in_order_and_end_with_the_run(client):
    run = client.start("mail")
    events = run.events()
    seen = [next(events)]
    run.signal("a\u2028b")
    run.signal("go", {"ok": True})
    seen += events
    assert [event.id for event in seen] == list(range(1, len(seen) + 1))
    assert [event.name for event in seen if event.type == "signal"] == ["a\u2028b", "go"]
    assert list(run.events(after=2)) == seen[2:]
    assert run.result() == {"ok": True}


def test_waiting_subscribes_and_giving_up_unsubscribes(fleet, client):
    run = client.start("gate")

    def listeners():
        return sum(count for _, count in fleet.redis.client.pubsub_numsub(f"tf:events:{run.id}", f"tf:status:{run.id}"))

    events = run.events()
    next(events)
    until(listeners)
    del events
    with pytest.raises(TimeoutError):
        run.result(timeout=0.2)
    until(lambda: not listeners())


def test_start_many_keeps_the_order_and_threads_share_a_client(client):
    runs = client.start_many("echo", ({"n": n} for n in range(150)))
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(Run.result, runs)) == [{"n": n} for n in range(150)]
    assert client.start_many("echo", []) == []


def test_inputs_that_fit_no_one_request_are_all_started(client):
    runs = client.start_many("gate", [{"text": str(n) * 6_000_000} for n in range(3)])
    assert [run.status() for run in runs] == ["waiting"] * 3


def test_a_thousand_waits_at_once_share_a_few_connections(fleet, way):
    async def main():
        async with AsyncClient(**way) as client:
            runs = await client.start_many("gate", [{"n": n} for n in range(1000)])
            waits = []
            for run in runs:
                waits.append(asyncio.create_task(run.result()))
                await asyncio.sleep(0)  # Each begins by itself, which is the harder case.
            channels = [f"tf:status:{run.id}" for run in runs]
            await asyncio.to_thread(until, lambda: all(n for _, n in fleet.redis.client.pubsub_numsub(*channels)))
            assert len(fleet.redis.client.client_list()) < 80
            await asyncio.to_thread(lambda: [fleet.operations.approve(run.id, "me") for run in runs])
            return await asyncio.gather(*waits)

    assert asyncio.run(main()) == [{"n": n} for n in range(1000)]


def test_closing_ends_a_wait_in_another_thread(fleet, client):
    run = client.start("gate")
    with ThreadPoolExecutor(1) as threads:
        wait = threads.submit(run.result)
        until(lambda: fleet.redis.client.pubsub_numsub(f"tf:status:{run.id}")[0][1])
        client.close()
        with pytest.raises(toolfleet.InvalidError, match="closed"):
            wait.result(60)


def test_a_run_joins_the_callers_span(fleet, client):
    with TracerProvider().get_tracer("test").start_as_current_span("checkout") as span:
        run, context = client.start("echo"), span.get_span_context()
    assert fleet.store.view().spec(run.id).trace.startswith(f"00-{context.trace_id:032x}-{context.span_id:016x}-")


def test_a_class_tool_is_deployed_with_its_project(client, workers, tmp_path, monkeypatch):
    (tmp_path / "doubling.py").write_text(TOOL)
    (tmp_path / "project").mkdir()
    (tmp_path / "project/twice.yaml").write_text("tasks: [{tool: double, with: '{{ input }}'}]")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "doubling", raising=False)
    assert client.deploy(tmp_path / "project/twice.yaml", tools=[import_module("doubling").Double]) == ["twice"]
    run = client.start("twice", {"n": 21})
    assert run.result(120) == {"n": 42}
    assert [entry.log.strip() for entry in run.logs()] == ["doubling"]
    with pytest.raises(toolfleet.InvalidError, match="top level"):
        client.deploy(tmp_path, tools=[runpy.run_path(tmp_path / "doubling.py")["Double"]])


def test_a_plan_is_written_and_run(client, workers, tmp_path):
    text = "id: greet\ntasks: [{id: hello, type: aggregate, outputs: {said: hello}}]\n"
    with ModelServer(lambda request: Answer(text)) as server:
        (tmp_path / "toolfleet.yaml").write_text(f"name: planned\nmodels: [{server.model(default=True)}]")
        plan = client.generate("Say hello", project=tmp_path)
    assert str(plan) == text
    assert client.run(plan) == {"said": "hello"}


def test_a_producer_with_only_celery_starts_a_run(fleet, workers):
    with Celery(broker=fleet.redis.url, set_as_current=False) as app, Client(fleet.redis.url) as client:
        for _ in range(2):
            app.send_task("toolfleet.start", kwargs={"workflow": "echo", "input": {"n": 3}, "id": "by-celery"})
        until(lambda: client.runs(search="by-celery").runs)
        assert client.get("by-celery").result() == {"n": 3}


def test_a_token_that_is_wrong_or_too_weak_is_named_as_such(fleet, api):
    with Client(api.url, token="tf_wrong") as client, pytest.raises(toolfleet.UnauthorizedError):
        client.workflows()
    with Client(f"{api.url}/", token=make_token(fleet, "viewer") + "\n") as client:
        assert "echo" in [workflow.id for workflow in client.workflows()]
        with pytest.raises(toolfleet.ForbiddenError, match="producer"):
            client.start("echo")


@pytest.mark.parametrize("arguments", [{"url": "https://fleet.example"}, {"token": "t"}, {"url": "fleet:8000"}])
def test_arguments_that_do_not_go_together_are_refused(arguments):
    with pytest.raises(toolfleet.InvalidError):
        Client(**arguments)


@pytest.mark.parametrize(("blocking", "asynchronous"), [(Client, AsyncClient), (Run, AsyncRun)])
def test_both_clients_have_the_same_methods(blocking, asynchronous):
    def public(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    assert public(blocking) == public(asynchronous)


def test_a_budget_a_question_and_a_call_in_doubt_are_each_answered(fleet, client, workers):
    with ModelServer() as server:
        flow = f"""
            budget: {{tokens: 1}}
            tools: [{{id: pay, execute: "def run(input): 1 / 0", idempotency_key: "{{{{ run.id }}}}"}}]
            tasks:
              - {{id: talk, prompt: Hi, model: {json.dumps(server.model())}}}
              - {{id: ask, tool: ask-human, with: {{question: Which}}}}
              - {{id: pay, tool: pay}}
            outputs: ["{{{{ tasks.ask.output.answer }}}}", "{{{{ tasks.pay.output }}}}"]
        """
        fleet.deploy(flow, "needy")
        run = client.start("needy")
        fleet.reason(run.id, "budget")
        run.top_up(tokens=100_000)
        fleet.reason(run.id, "question")
    run.answer("That")
    fleet.reason(run.id, "doubt")
    run.resolve("output", "paid")
    assert run.result(60) == ["That", "paid"]
    assert [step.path for step in run.steps()][-2:] == ["ask", "pay"]
