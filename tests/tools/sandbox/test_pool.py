"""The pool's decisions, on stand-ins, and then a real sandbox under a burst of calls."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from tests.support.sandboxes import SANDBOX_NAMES, call, opened_sandbox, output_of, python, require_sandbox, until
from toolfleet_tools.sandbox.pool import Pool


class Spare:
    def __init__(self, made, kind):
        self.kind = kind
        self.is_spare = threading.current_thread().name == "sandbox-refill"
        self.is_alive = True
        self.discarded = threading.Event()
        made.append(self)

    def await_ready(self):
        if self.is_spare and self.kind == "slow":
            self.discarded.wait()

    def is_waiting(self):
        return self.is_alive

    def discard(self):
        self.discarded.set()


class Shop:
    def __init__(self, size):
        self.pool = Pool(size)
        self.made = []

    def use(self, kind):
        taken = self.pool.take(kind, partial(Spare, self.made, kind))
        assert not taken.discarded.is_set()
        taken.discard()
        return taken

    def idle(self):
        return sorted(spare.kind for spare in self.made if not spare.discarded.is_set())

    def settle(self, *kinds):
        until(lambda: self.idle() == sorted(kinds), 20)


@pytest.fixture
def shop():
    shop = Shop(3)
    yield shop
    shop.pool.close(60)
    assert shop.idle() == []


def test_the_second_call_finds_a_spare(shop):
    assert not shop.use("a").is_spare
    shop.settle("a")
    assert shop.use("a").is_spare


def test_spares_follow_demand_up_to_the_size(shop):
    for _ in range(50):
        shop.use("a")
    shop.settle("a", "a", "a")


def test_a_dead_spare_is_never_handed_out(shop):
    shop.use("a")
    shop.settle("a")
    shop.made[-1].is_alive = False
    assert shop.use("a").is_alive


def test_a_new_kind_gets_room_from_one_that_has_plenty(shop):
    for _ in range(50):
        shop.use("a")
    shop.settle("a", "a", "a")
    shop.use("b")
    shop.settle("a", "a", "b")


def test_kinds_that_take_turns_do_not_evict_each_other(shop):
    for count, kind in enumerate("abc", 1):
        shop.use(kind)
        shop.settle(*"abc"[:count])
    for kind in "defabc" * 3:
        shop.use(kind)
        until(lambda: len(shop.idle()) == 3)
    assert sum(spare.discarded.is_set() for spare in shop.made) == len("abc" + "defabc" * 3)


def test_no_spare_starts_until_the_calls_that_wait_for_containers_have_them(shop, monkeypatch):
    monkeypatch.setattr("toolfleet_tools.sandbox.pool._BUSY_STARTS", 1)
    began, may_end = threading.Event(), threading.Event()

    def launch():
        began.set()
        may_end.wait()
        return Spare(shop.made, "b")

    with ThreadPoolExecutor(1) as caller:
        waiting = caller.submit(shop.pool.take, "b", launch)
        began.wait()
        shop.use("a")
        time.sleep(0.3)
        idle = shop.idle()
        may_end.set()
        assert idle == []
        waiting.result().discard()
    shop.settle("a", "b")


def test_closing_does_not_wait_for_a_spare_that_is_slow_to_start(shop):
    shop.use("slow")
    shop.settle("slow")


@pytest.mark.parametrize("name", SANDBOX_NAMES)
def test_calls_at_once_get_their_own_results_and_leak_nothing(name):
    require_sandbox(name)
    me = psutil.Process()
    threads, files, children = set(threading.enumerate()), me.num_fds(), set(me.children())
    echo = python("run = lambda input: input")
    with opened_sandbox(name) as sandbox, ThreadPoolExecutor(4) as callers:
        assert list(callers.map(lambda number: output_of(call(sandbox, echo, number)), range(12))) == list(range(12))
    until(lambda: set(threading.enumerate()) <= threads and set(me.children()) <= children)
    assert me.num_fds() <= files
