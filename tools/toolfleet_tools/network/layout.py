"""A gate's files, which a worker and the proxy share."""

from dataclasses import dataclass
from pathlib import Path

from toolfleet_tools.guest.wire import GATE_REFUSALS


@dataclass(frozen=True)
class Layout:
    folder: Path

    @property
    def rules(self) -> Path:
        """Until this exists, the gate is closed."""
        return self.folder / "rules.json"

    @property
    def door(self) -> Path:
        """The part that the container sees, with the proxy's socket in it."""
        return self.folder / "door"

    @property
    def refusals(self) -> Path:
        return self.door / GATE_REFUSALS
