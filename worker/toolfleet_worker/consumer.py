"""Celery's consumer, made to outlast rubbish on a queue and outages, and to take only what its worker can do now."""

import logging
import warnings
from collections.abc import Callable, Collection
from contextlib import closing
from functools import partial
from queue import Empty
from typing import Any

import msgspec
from celery.exceptions import CPendingDeprecationWarning
from celery.worker.consumer.consumer import Consumer
from celery.worker.state import maybe_shutdown
from kombu import Connection

from toolfleet_worker.claimer import Claimer
from toolfleet_worker.slots import Slots

log = logging.getLogger("toolfleet.worker")

_FOLLOW_SECONDS = 0.5
_RECONNECT_SECONDS = 1


class FleetConsumer(Consumer):
    task_consumer: Any
    pool: Slots
    strategies: dict[str, Callable[..., object]]
    on_task_message: object
    connection_errors: tuple[type[Exception], ...]
    channel_errors: tuple[type[Exception], ...]

    def __init__(self, *args: Any, wanted: Callable[[], Collection[str]], claimer: Claimer, **options: Any) -> None:
        """`wanted` gives the queues to take from now, which are none once the worker is leaving."""
        super().__init__(*args, **options)
        self._wanted = wanted
        self._ever_wanted = set(wanted())
        self._claimer = claimer
        claimer.may_pick_up = self.pool.may_go_on
        self.pool.go_on = self._run_picked_up

    def ensure_connected(self, conn: Connection) -> Connection:
        """Celery's own pauses grow to 30 s, for which a worker would stay idle after Redis is back."""
        return conn.ensure_connection(
            interval_start=_RECONNECT_SECONDS, interval_max=_RECONNECT_SECONDS, callback=maybe_shutdown
        )

    def on_connection_error_after_connected(self, exc: Exception) -> None:
        """What is in hand goes on. kombu would try to put its messages back, fail, and write them to a file."""
        if self.task_consumer is not None:
            self.task_consumer.channel.do_restore = False
        # Celery warns here about the future default of a setting that this app sets.
        warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)
        super().on_connection_error_after_connected(exc)

    def register_with_event_loop(self, hub: Any) -> None:
        """Called for each new connection."""
        super().register_with_event_loop(hub)
        hub.call_repeatedly(_FOLLOW_SECONDS, self._follow_queues)
        self._channel = self.task_consumer.channel
        handlers = self._channel.handlers
        handlers["BRPOP"] = partial(self._survives, handlers["BRPOP"])

    def create_task_handler(self, *args: Any, **options: Any) -> Callable[[Any], None]:
        handle = super().create_task_handler(*args, **options)

        def receive(message: Any) -> None:
            if not self._wanted():  # Celery heeds a signal only after the wait for a message that it was in.
                message.requeue()
            elif not self._survives(partial(handle, message)):
                message.ack()  # Or it would keep its slot for good.

        return receive

    def call_soon_ack(self, ack: Callable[..., object], *args: Any, **options: Any) -> None:
        self.pool.when_free(partial(self._free_slot, partial(ack, *args, **options)))

    def _run_picked_up(self) -> None:
        """They take the way of any message, less the ack: the one from the broker holds their slot."""
        with closing(self._claimer.messages()) as messages:
            for text in messages:
                self._survives(partial(self._run, text))

    def _run(self, text: str) -> None:
        message = self._channel.Message(msgspec.json.decode(text), self._channel)
        self.strategies[message.headers["task"]](message, None, _nothing, _nothing, self.on_task_message)

    def _free_slot(self, ack: Callable[[], object]) -> None:
        """An ack only frees a slot, which any thread may do. The loop is woken only if it may be waiting for one."""
        ack()
        consumer = self.task_consumer
        if (
            consumer is not None
            and (qos := consumer.channel.qos).can_consume_max_estimate() <= 1 + qos.prefetch_count // 2
        ):
            self.call_soon(_nothing)

    def _survives(self, receive: Callable[[], object]) -> bool:
        """kombu and Celery trust a message's layout, and end the process on any error in reading it."""
        for_celery: tuple[type[Exception], ...] = (Empty, *self.connection_errors, *self.channel_errors)
        try:
            receive()
        except for_celery:
            raise
        except Exception as error:
            log.error("Dropped an item of a queue that is not a valid message (%s).", type(error).__name__)
            return False
        return True

    def _follow_queues(self) -> None:
        """Compares each time, since a change asked for once is lost if the connection is."""
        if not (wanted := self._wanted()):
            return
        self._ever_wanted.update(wanted)
        for queue in self._ever_wanted:
            if self.task_consumer.consuming_from(queue) != (queue in wanted):
                (self.add_task_queue if queue in wanted else self.cancel_task_queue)(queue)


def _nothing(*_: object) -> None:
    pass
