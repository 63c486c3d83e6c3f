import re

import httpx
import pytest
from celery import Celery

from tests.support.fleet import Fleet, toolfleet
from tests.support.sandboxes import until
from toolfleet_scheduler.store import tokens

REDIS_PASSWORD, SECRET, INPUT, OUTPUT, ERROR = HIDDEN = ("pw-71c2", "secret-8d3e", "in-55aa", "out-09bf", "err-e41d")
FLOW = f"""
tools:
  - id: charge
    config: {{key: "{{{{ env.PAY_KEY }}}}"}}
    execute: |
      def run(input, config):
          return "{OUTPUT}"
  - id: refuse
    execute: |
      from toolfleet import PermanentError
      def run(input):
          raise PermanentError("{ERROR}")
tasks:
  - {{id: pay, tool: charge, with: {{card: "{{{{ input.card }}}}"}}}}
  - {{id: ship, tool: refuse}}
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet"), PAY_KEY=SECRET) as fleet:
        fleet.redis.client.execute_command("ACL", "SETUSER", "fleet", "on", f">{REDIS_PASSWORD}", "~*", "&*", "+@all")
        fleet.env["TOOLFLEET_REDIS_URL"] = fleet.redis.url.replace("//", f"//fleet:{REDIS_PASSWORD}@")
        fleet.flower = fleet.spawn("flower", "--port", 0)
        fleet.worker()
        fleet.deploy(FLOW)
        yield fleet


@pytest.fixture(scope="module")
def flower(fleet):
    url = re.search(r"http://[\d.:]+\d", fleet.await_ready(fleet.flower).log.read_text())[0]
    token, _ = tokens.create(fleet.store.connection, "viewer", None)
    with httpx.Client(base_url=url, auth=("anyone", token), trust_env=False, timeout=60) as client:
        # The worker sends events only once Flower has asked it to.
        until(lambda: fleet.ended(fleet.start({"card": ""})) and client.get("/api/tasks").json())
        yield client


def ended_tasks(flower, run):
    tasks = flower.get("/api/tasks").json().values()
    ours = [task for task in tasks if run in (task["args"] or "") and task["state"] in ("SUCCESS", "FAILURE")]
    return {task["name"]: task for task in ours} if len(ours) == 2 else None


def test_a_runs_tasks_are_read_back_under_readable_names_with_the_failed_call_failed(fleet, flower):
    run = fleet.start({"card": INPUT})
    tasks = until(lambda: ended_tasks(flower, run))

    assert {name: task["state"] for name, task in tasks.items()} == {
        "flow/pay/charge": "SUCCESS",
        "flow/ship/refuse": "FAILURE",
    }
    kind = fleet.ended(run).error.kind
    assert tasks["flow/ship/refuse"]["exception"] == f"StepFailedError('{kind}')"
    assert "flow/ship/refuse" in flower.get(f"/task/{tasks['flow/ship/refuse']['uuid']}").text


def test_it_shows_workers_and_the_queues_that_no_worker_serves(fleet, flower):
    fleet.deploy("tools: [{id: t, queue: gpu, execute: 'def run(input): pass'}]\ntasks: [{id: a, tool: t}]", "train")
    fleet.operations.start("train", [None] * 3)
    [worker] = fleet.operations.members()

    queues = {each["name"]: each for each in flower.get("/api/queues/length").json()["active_queues"]}
    assert (queues["gpu.sandbox"]["messages"], queues["gpu.sandbox"]["consumers"]) == (3, 0)
    assert queues["celery"]["consumers"] == 1
    assert "gpu.sandbox" in flower.get("/broker").text
    assert [name.partition("@")[0] for name in flower.get("/api/workers?status=1").json()] == [worker.id]


def test_no_page_or_answer_holds_an_input_an_output_an_error_or_a_password(fleet, flower):
    with Celery(broker=fleet.redis.url, set_as_current=False) as producer:
        producer.conf.task_send_sent_event = True
        start = {"workflow": "flow", "input": {"card": INPUT}, "id": "from-celery"}
        sent = [producer.send_task("toolfleet.start", kwargs=each).id for each in (start, {**start, INPUT: 1})]
    tasks = until(lambda: ended_tasks(flower, "from-celery"))
    until(lambda: flower.get("/api/tasks").json().get(sent[1], {}).get("state") == "FAILURE")
    [worker] = flower.get("/api/workers?status=1").json()
    until(lambda: flower.get(f"/worker/{worker}").is_success)

    ids = [*sent, *(task["uuid"] for task in tasks.values())]
    for path in (
        *("/", "/workers?json=1", "/broker", "/tasks", f"/worker/{worker}"),
        "/tasks/datatable?draw=1&start=0&length=99&order[0][column]=0&columns[0][data]=name",
        *("/api/workers", f"/api/workers?workername={worker}", "/api/tasks", "/api/task/types", "/api/queues/length"),
        *(f"{prefix}/{each}" for each in ids for prefix in ("/task", "/api/task/info")),
    ):
        text = flower.get(path).raise_for_status().text
        assert not [each for each in HIDDEN if each in text], path
    assert REDIS_PASSWORD not in fleet.flower.log.read_text()


@pytest.mark.parametrize("path", ["/", "/tasks", "/broker", "/tasks/datatable", "/api/tasks", "/api/workers"])
def test_nothing_is_shown_without_a_live_token(fleet, flower, path):
    revoked, token = tokens.create(fleet.store.connection, "admin", None)
    tokens.revoke(fleet.store.connection, token.id)

    for login in (None, ("admin", ""), ("admin", "admin"), ("é", "é"), ("admin", revoked)):
        answer = flower.get(path, auth=login)
        assert (answer.status_code, answer.headers["www-authenticate"]) == (401, 'Basic realm="Toolfleet"')


def test_even_an_admin_can_change_nothing_through_it(fleet, flower):
    admin = ("admin", tokens.create(fleet.store.connection, "admin", None)[0])
    [worker] = flower.get("/api/workers?status=1").json()

    for path in (
        f"/api/worker/shutdown/{worker}",
        f"/api/worker/queue/cancel-consumer/{worker}?queue=celery",
        f"/api/worker/pool/shrink/{worker}",
        "/api/task/send-task/toolfleet.start",
        "/api/task/revoke/1",
    ):
        assert flower.post(path, auth=admin).status_code == 404, path


def test_only_its_health_check_and_its_own_files_are_open(flower):
    assert flower.base_url.host == "127.0.0.1"
    assert flower.get("/healthcheck", auth=None).text == "OK"
    assert flower.get("/static/js/flower.js", auth=None).is_success
    assert flower.get("/metrics", auth=None).status_code == 404


def test_a_port_in_use_and_local_mode_are_refused_with_the_reason(fleet, flower, tmp_path):
    taken, local = fleet.command("flower", "--port", flower.base_url.port), toolfleet("flower", cwd=tmp_path)

    assert (taken.returncode, local.returncode) == (2, 2)
    assert "Cannot listen on" in taken.stderr
    assert "TOOLFLEET_REDIS_URL" in local.stderr


def test_it_listens_on_the_host_that_it_is_given(fleet):
    process = fleet.await_ready(fleet.spawn("flower", "--port", 0, "--host", "127.0.0.2"))
    url = re.search(r"http://127\.0\.0\.2:\d+", process.log.read_text())[0]
    assert httpx.get(f"{url}/healthcheck", trust_env=False, timeout=60).status_code == 200
