"""How a slot comes by its claims: for the message that Celery gave it, or with the commit of its last step."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from threading import Event, local

from toolfleet_scheduler.codec import encode
from toolfleet_scheduler.records import Claim, Outcome, Ref
from toolfleet_scheduler.store import leases
from toolfleet_scheduler.store.commits import Pickup
from toolfleet_scheduler.store.leases import Lease
from toolfleet_scheduler.store.store import Store
from toolfleet_worker.flights import Flight, Flights
from toolfleet_worker.job import through_outages


class _Slot(local):
    next: Flight | None = None
    """Claimed by this thread's last commit, and not yet begun."""
    message = ""


class Claimer:
    def __init__(self, store: Store, worker: str, seconds: float, queues: Callable[[], Sequence[str]]) -> None:
        self._store = store
        self.worker = worker
        self._seconds = seconds
        self._queues = queues
        self._slot = _Slot()
        self._turns = count()
        self.flights = Flights()
        self.may_pick_up: Callable[[], bool] = lambda: True
        self.give_up = Event()
        """Set when a worker that is shutting down has waited long enough for Redis."""

    @contextmanager
    def claim(self, ref: Ref, queue: str) -> Iterator[Flight]:
        """The flight has no lease if the message was stale."""
        flight, self._slot.next = self._slot.next or self.flights.open(), None
        try:
            if flight.lease is None:
                claim = partial(leases.claim, self._store, ref, queue, self._holder(flight), self._seconds)
                flight.lease = through_outages(claim, self.give_up)
            yield flight
        finally:
            self.flights.close(flight)

    def commit(self, lease: Lease, outcome: Outcome) -> bool:
        """Whatever the commit picks up comes out of `messages`."""
        flight = self.flights.open()
        try:
            pickup = Pickup(self._in_turn, encode(self._holder(flight)), self._seconds)
            committed = through_outages(partial(lease.commit, outcome, pickup), self.give_up)
            if found := leases.picked_up(self._store, pickup):
                self._slot.message, flight.lease = found
                self._slot.next = flight
            elif not committed:  # An earlier try may have got through, and claimed a step.
                self._put_back(through_outages(partial(leases.find, self._store, pickup.token), self.give_up))
            return committed
        finally:
            if flight.lease is None:
                self.flights.close(flight)

    def messages(self) -> Generator[str, None, None]:
        """Those that this thread picks up. Each is to be run on this thread before the next is asked for."""
        slot = self._slot
        try:
            while flight := slot.next:
                yield slot.message
                if slot.next is flight:  # Celery did not run it, as when someone has revoked it.
                    self._drop_next()
        finally:
            self._drop_next()  # Or the thread's next message would be run under this lease.

    def _drop_next(self) -> None:
        flight, self._slot.next = self._slot.next, None
        if flight is not None:
            self.flights.close(flight)
            self._put_back(flight.lease)

    def _holder(self, flight: Flight) -> Claim:
        return Claim(self.worker, flight.nonce, through_outages(self._store.connection.now, self.give_up))

    def _in_turn(self) -> list[str]:
        """Each queue comes first as often as any other, so that no backlog starves the rest."""
        queues = self._queues() if self.may_pick_up() else ()
        first = next(self._turns) % (len(queues) or 1)
        return [*queues[first:], *queues[:first]]

    def _put_back(self, lease: Lease | None) -> None:
        if lease is not None:
            through_outages(partial(lease.commit, Outcome("postponed")), self.give_up)
