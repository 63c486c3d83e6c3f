"""A run's progress on a terminal: its tree, drawn again as it changes."""

import time

from rich.console import Group
from rich.live import Live
from rich.text import Text

from toolfleet.terminal.observer import Picture
from toolfleet.terminal.screen import console
from toolfleet.terminal.text import counted, reason_text, safe
from toolfleet.terminal.tree import Line, Tree
from toolfleet_scheduler.views import RunView

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.1
_IDLE_FRAME_SECONDS = 0.5
_MOST_REASONS = 3
_MOST_LINES_KEPT = 200
_SHOWN_IN_THE_TREE = frozenset({"working", "queue"})


class LiveDisplay:
    def __init__(self) -> None:
        self.interval = _FRAME_SECONDS
        self._console = console(stderr=True)
        self._live: Live | None = None
        self._picture: Picture | None = None

    def show(self, picture: Picture) -> None:
        self._picture = picture
        self.interval = _FRAME_SECONDS if picture.run.status == "running" else _IDLE_FRAME_SECONDS
        width, height = self._console.size
        # One reason stands for all of its kind, such as each item that waits for one slot.
        by_kind = {each.kind: each for each in reversed(picture.reasons) if each.kind not in _SHOWN_IN_THE_TREE}
        reasons = [Text(safe(reason_text(each)), "yellow") for each in list(by_kind.values())[-_MOST_REASONS:]]
        room = height - 1 - sum(len(each.wrap(self._console, width)) for each in reasons)
        spinner = _SPINNER[int(time.monotonic() / _FRAME_SECONDS) % len(_SPINNER)]
        frame = Group(*fitted(Tree(picture, width, spinner).lines(), room), *reasons)
        if self._live is None:
            self._live = Live(
                console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        self._live.update(frame, refresh=True)

    def note(self, text: str) -> None:
        self._console.print(safe(text))

    def stop(self) -> None:
        live, self._live = self._live, None
        if live is not None and self._picture is not None:
            live.stop()
            self._console.print(Group(*fitted(Tree(self._picture, self._console.width).lines(), _MOST_LINES_KEPT)))

    def sum_up(self, run: RunView) -> None:
        """The tree's first line has done that."""


def fitted(lines: list[Line], room: int) -> list[Text]:
    """At most `room` lines, none of which wraps. Those that are settled go first, oldest first."""
    texts = [line.text for line in lines]
    if len(lines) > (room := max(room, 3)):
        by_worth = sorted(range(1, len(lines)), key=lambda n: (0, n) if lines[n].is_settled else (1, -n))
        dropped = set(by_worth[: len(lines) - room + 1])
        kept = [text for number, text in enumerate(texts) if number not in dropped]
        texts = [kept[0], Text(f"┊  {counted(len(dropped), 'more line')}", "dim"), *kept[1:]]
    for text in texts:
        text.no_wrap, text.overflow = True, "ellipsis"
    return texts
