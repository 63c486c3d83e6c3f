"""A run's progress for programs: each of its events as a line of JSON."""

from toolfleet.terminal.observer import Picture
from toolfleet.terminal.plain import PlainDisplay
from toolfleet.terminal.text import safe_json
from toolfleet_language.values import to_json
from toolfleet_scheduler.operations import Operations


class EventDisplay(PlainDisplay):
    interval = 0.1

    def __init__(self, operations: Operations) -> None:
        super().__init__()
        self._operations = operations
        self._last = 0

    def show(self, picture: Picture) -> None:
        super().show(picture)
        while events := self._operations.events(picture.run.id, self._last):
            print("\n".join(safe_json(to_json(event)) for event in events), flush=True)
            self._last = events[-1].id
