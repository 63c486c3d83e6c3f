"""The attempts that this worker has in hand, and what other threads may do to them."""

import secrets
from itertools import count
from threading import Lock
from typing import Protocol

from toolfleet_scheduler.store.leases import Lease


class Work(Protocol):
    def kill(self) -> None: ...

    def detach(self) -> bool: ...


class Flight:
    """An order that comes before the work has begun is carried out when it does."""

    def __init__(self, nonce: str) -> None:
        self.nonce = nonce
        self.lease: Lease | None = None
        self._lock = Lock()
        self._work: Work | None = None
        self._killed = False
        self._detached = False

    def watch(self, work: Work) -> None:
        with self._lock:
            self._work = work
        if self._killed:
            work.kill()
        elif self._detached:
            work.detach()

    def kill(self) -> None:
        with self._lock:
            self._killed, work = True, self._work
        if work is not None:
            work.kill()

    def detach(self) -> None:
        """Stop waiting for the work, if another worker can take it over."""
        with self._lock:
            self._detached, work = True, self._work
        if work is not None:
            work.detach()


class Flights:
    def __init__(self) -> None:
        self._by_nonce: dict[str, Flight] = {}
        self._numbers = count(secrets.randbits(64))

    def open(self) -> Flight:
        """Opened before the claim, so that no order for that claim can come too early."""
        flight = Flight(f"{next(self._numbers):x}")
        self._by_nonce[flight.nonce] = flight
        return flight

    def close(self, flight: Flight) -> None:
        del self._by_nonce[flight.nonce]

    def find(self, nonce: str) -> Flight | None:
        return self._by_nonce.get(nonce)

    def all(self) -> list[Flight]:
        return list(self._by_nonce.copy().values())

    def held(self) -> list[tuple[Lease, Flight]]:
        """Those whose claim has been granted."""
        return [(flight.lease, flight) for flight in self.all() if flight.lease]
