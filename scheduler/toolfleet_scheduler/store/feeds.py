"""Waiting for news of a run. A message only says when to look; the keys hold the truth."""

import time
from collections.abc import Callable
from typing import TypeVar

from toolfleet_scheduler.store.connection import Connection

T = TypeVar("T")
_LOOK_ANYWAY_SECONDS = 2.0


def wait_for(connection: Connection, channel: str, look: Callable[[], tuple[T, bool]], timeout: float) -> T:
    """What `look` last saw, once it says that this will do or the time is up."""
    deadline = time.monotonic() + timeout
    seen, will_do = look()
    if will_do or timeout <= 0:
        return seen
    with connection.translating(), connection.redis.pubsub() as messages:
        messages.subscribe(channel)
        # The first message confirms the subscription, so nothing can fall between the next look and the wait.
        while not will_do and (left := deadline - time.monotonic()) > 0:
            message = messages.get_message(timeout=min(left, _LOOK_ANYWAY_SECONDS))
            while message is not None:
                message = messages.get_message()
            seen, will_do = look()
    return seen
