"""What becomes of a call when its worker, or the engine, goes away."""

import pickle
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest

from tests.support.sandboxes import (
    SANDBOX_NAMES,
    EngineProxy,
    call,
    freeze,
    opened_sandbox,
    output_of,
    python,
    remove_containers,
    request_for,
    sandbox_options,
    until,
)
from toolfleet_language.errors import UnavailableError
from toolfleet_tools.sandbox.contract import Environment, Mount
from toolfleet_tools.sandbox.docker import box

# It notes each time that it begins, and waits for the test's word.
EFFECT = python(
    """
    import os, time, urllib.request
    def run(input):
        with open(f"{input['folder']}/effects", "a") as effects:
            effects.write("x")
        while not os.path.exists(f"{input['folder']}/go"):
            time.sleep(0.01)
        print("finishing")
        return urllib.request.urlopen(input["url"]).status if input["url"] else "done"
    """
)


def on(*names):
    return pytest.mark.parametrize("scene", names, indirect=True)


class Holder:
    def __init__(self, process):
        self.process = process
        self.container_id = self.hear()

    def hear(self):
        return self.process.stdout.readline().strip()

    def send(self):
        print(file=self.process.stdin, flush=True)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Scene:
    def __init__(self, name, folder, stack):
        self.name, self.folder, self.stack = name, folder, stack
        self.installation = f"test-{uuid.uuid4().hex}"
        self.survivor = self.open("survivor")
        stack.callback(remove_containers, name, self.installation)

    def open(self, worker):
        return self.stack.enter_context(opened_sandbox(self.name, installation=self.installation, worker=worker))

    def environment(self, network="none"):
        return Environment("python", mounts=(Mount(self.folder, str(self.folder)),), network=network)

    def request(self, site=None, **fields):
        input = {"folder": str(self.folder), "url": site and site.url}
        return request_for(EFFECT, input, hosts=(site.authority,) if site else (), **fields)

    def holder(self, site=None, **fields):
        options = sandbox_options(self.name, installation=self.installation, worker="lost", pool_size=0)
        orders = self.folder / "orders"
        environment = self.environment("listed" if site else "none")
        orders.write_bytes(pickle.dumps((options, environment, self.request(site, **fields))))
        command = [sys.executable, Path(__file__).with_name("holder.py"), orders]
        process = self.stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        self.stack.callback(process.kill)
        return Holder(process)

    def busy_holder(self, site=None, **fields):
        holder = self.holder(site, **fields)
        holder.send()
        until(self.effects)
        return holder

    def effects(self):
        path = self.folder / "effects"
        return len(path.read_text()) if path.exists() else 0

    def let_finish(self):
        (self.folder / "go").touch()

    def adopt(self, container_id):
        container = self.survivor.adopt(container_id, 60)
        self.stack.callback(container.discard)
        return container


@pytest.fixture
def scene(request, tmp_path):
    with ExitStack() as stack:
        yield Scene(request.param, tmp_path, stack)


@pytest.fixture
def outage(scene, monkeypatch):
    """A proxy before the engine, and a worker that reaches the engine only through it."""
    proxy = scene.stack.enter_context(closing(EngineProxy()))
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_HOST", proxy.url)
        return proxy, scene.open("cut-off")


@on("docker")
def test_a_running_call_is_adopted_and_not_run_again(scene):
    holder = scene.busy_holder()
    holder.kill()
    container = scene.adopt(holder.container_id)
    scene.let_finish()
    result = container.result()
    assert (output_of(result), result.log, scene.effects()) == ("done", "finishing\n", 1)


@on("docker")
def test_a_finished_call_gives_its_result_to_each_adopter_in_turn(scene, engine):
    holder = scene.busy_holder()
    holder.kill()
    scene.let_finish()
    engine.api.wait(holder.container_id)
    first = scene.open("first").adopt(holder.container_id, -100)
    assert output_of(first.result()) == "done"
    first.abandon()
    assert output_of(scene.adopt(holder.container_id).result()) == "done"


@on("docker")
def test_a_call_keeps_its_deadline_with_no_worker(scene, engine):
    holder = scene.busy_holder(timeout=2)
    holder.kill()
    engine.api.wait(holder.container_id)
    assert scene.adopt(holder.container_id).result().ending == "timeout"


@on("docker")
def test_an_adopted_call_can_be_killed(scene):
    container = scene.adopt(scene.busy_holder().container_id)
    container.kill()
    assert container.result().ending == "killed"


@on("docker")
def test_a_container_that_stops_answering_is_killed_past_its_deadline(scene, engine, monkeypatch):
    monkeypatch.setattr(box, "GRACE_SECONDS", -1)
    holder = scene.busy_holder()
    engine.api.kill(holder.container_id, "SIGSTOP")
    container = scene.survivor.adopt(holder.container_id, 0)
    assert container.result().ending == "timeout"
    container.discard()


@on("docker")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGTERM"])
def test_a_container_that_is_ended_from_outside_is_lost(scene, engine, how):
    holder = scene.busy_holder()
    engine.api.kill(holder.container_id, how)
    assert holder.hear() == "lost"


@on("docker")
@pytest.mark.parametrize("proxy_dies_too", [False, True])
def test_a_listed_host_is_still_reached_after_the_worker_is_killed(scene, site, engine, proxy_dies_too):
    holder = scene.busy_holder(site)
    (proxy,) = psutil.Process(holder.process.pid).children()
    holder.kill()
    if proxy_dies_too:
        proxy.kill()
    scene.let_finish()
    if not proxy_dies_too:
        engine.api.wait(holder.container_id)
    container = scene.adopt(holder.container_id)
    assert output_of(container.result()) == 200
    container.discard()
    until(lambda: is_dead(proxy))


@on("docker")
def test_a_detached_call_goes_on_for_its_adopter(scene):
    leaving = scene.open("leaving")
    container = leaving.take(scene.environment())
    container.send(scene.request())
    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(container.result)
        until(scene.effects)
        assert container.detach()
        assert watching.result().ending == "detached"
    container.abandon()
    leaving.close()
    scene.let_finish()
    assert (output_of(scene.adopt(container.id).result()), scene.effects()) == ("done", 1)


@on("bubblewrap", "none")
def test_a_process_cannot_be_detached(scene):
    container = scene.survivor.take(scene.environment())
    container.send(scene.request())
    assert not container.detach()
    scene.let_finish()
    assert output_of(container.result()) == "done"
    container.discard()


@on("bubblewrap", "none")
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_adopting_a_process_ends_it_and_says_lost(scene, fate):
    holder = scene.busy_holder()
    family = psutil.Process(holder.process.pid).children(recursive=True)
    holder.process.send_signal(fate)
    assert scene.adopt(holder.container_id).result().ending == "lost"
    until(lambda: all(map(is_dead, family)))


@on("bubblewrap", "none")
def test_a_process_dies_with_its_worker(scene):
    holder = scene.busy_holder()
    family = psutil.Process(holder.process.pid).children(recursive=True)
    holder.kill()
    until(lambda: all(map(is_dead, family)))


@on(*SANDBOX_NAMES)
def test_a_call_that_was_never_sent_never_started(scene):
    holder = scene.holder()
    holder.kill()
    assert scene.adopt(holder.container_id).result().ending == "not_started"


@on(*SANDBOX_NAMES)
def test_a_frozen_worker_does_not_start_its_call_late(scene):
    holder = scene.holder()
    freeze(holder.process)
    holder.send()
    scene.let_finish()
    assert scene.adopt(holder.container_id).result().ending == "not_started"
    holder.process.send_signal(signal.SIGCONT)
    assert (holder.hear(), scene.effects()) == ("not_started", 0)


@on(*SANDBOX_NAMES)
def test_a_discarded_or_unknown_container_is_lost(scene):
    other = scene.open("other")
    container = other.take(Environment("python"))
    container.discard()
    other.close()
    assert scene.adopt(container.id).result().ending == "lost"
    assert scene.adopt(f"toolfleet-{uuid.uuid4().hex}").result().ending == "lost"


@on(*SANDBOX_NAMES)
def test_workers_of_one_host_share_an_engine_id(scene):
    assert scene.open("other").engine == scene.survivor.engine
    assert scene.survivor.engine.replace("-", "").isalnum()


@on(*SANDBOX_NAMES)
def test_reaping_spares_what_is_held_wanted_or_another_installations(scene):
    holder = scene.busy_holder()
    holder.kill()
    held = scene.survivor.take(Environment("python"))
    with opened_sandbox(scene.name) as stranger:
        assert stranger.reap(lambda worker, container_id: False) == 0
    asked = []
    assert scene.survivor.reap(lambda *whose: asked.append(whose) or True) == 0
    assert asked == [("lost", holder.container_id)]
    assert [scene.survivor.reap(lambda worker, container_id: False) for _ in range(2)] == [1, 0]
    held.send(request_for(python("run = lambda input: 1")))
    assert output_of(held.result()) == 1
    held.discard()


@on("docker")
def test_a_result_is_read_once_the_engine_is_back(scene, outage, engine):
    proxy, sandbox = outage
    container = sandbox.take(scene.environment())
    container.send(scene.request())
    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(container.result)
        until(scene.effects)
        proxy.cut()
        scene.let_finish()
        engine.api.wait(container.id)
        assert not watching.done()
        proxy.restore()
        assert (output_of(watching.result()), scene.effects()) == ("done", 1)
    container.discard()


@on("docker")
def test_a_kill_during_an_outage_takes_effect_after_it(scene, outage):
    proxy, sandbox = outage
    container = sandbox.take(scene.environment())
    container.send(scene.request())
    until(scene.effects)
    proxy.cut()
    container.kill()
    proxy.restore()
    assert container.result().ending == "killed"
    container.discard()


@on("docker")
def test_an_outage_refuses_calls_and_its_dead_spares_are_replaced(scene, outage, engine):
    proxy, sandbox = outage
    ours = {"label": f"toolfleet.installation={scene.installation}"}
    taken = sandbox.take(Environment("python"))
    until(lambda: len(engine.api.containers(filters=ours)) == 2)
    before = {each["Id"] for each in engine.api.containers(filters=ours)}

    proxy.cut()
    assert not sandbox.is_healthy()
    with pytest.raises(UnavailableError, match="Docker engine"):
        sandbox.take(Environment("python"))
    taken.send(scene.request())
    assert taken.result().ending == "not_started"
    taken.discard()

    proxy.restore()
    assert sandbox.is_healthy()
    assert output_of(call(sandbox, python("run = lambda input: 1"))) == 1
    until(lambda: not before & {each["Id"] for each in engine.api.containers(all=True, filters=ours)})


def is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
