import asyncio
import threading

import pytest

from toolfleet_tools.event_loop import EventLoop


async def current_thread():
    return threading.current_thread()


def test_one_thread_starts_at_first_use_and_ends_at_close():
    before = set(threading.enumerate())
    loop = EventLoop()
    assert set(threading.enumerate()) <= before
    (thread,) = {loop.submit(current_thread()).result() for _ in range(3)}
    loop.close()
    loop.close()
    assert not thread.is_alive()
    with pytest.raises(RuntimeError, match="closed"):
        loop.submit(current_thread())


def test_closing_cancels_what_runs_and_lets_it_clean_up():
    started, cleaned = threading.Event(), threading.Event()

    async def wait_forever():
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            cleaned.set()

    loop = EventLoop()
    future = loop.submit(wait_forever())
    started.wait()
    loop.close()
    assert cleaned.is_set() and future.cancelled()
