"""Removing what a run kept on this host, such as its default workspace, once the run has expired."""

import time
from hashlib import sha256
from pathlib import Path

from toolfleet_scheduler import cells
from toolfleet_scheduler.store.store import Store
from toolfleet_tools.preparation import PreparationOptions, forget_run

_SWEEP_SECONDS = 3600.0


class Scratch:
    def __init__(self, store: Store, options: PreparationOptions) -> None:
        self._store = store
        self._options = options
        self._notes = options.data_dir / "runs" / store.installation
        self._next_sweep = 0.0

    def note(self, run: str) -> None:
        """This run may keep data here. Only that makes more, so this is also when old data is looked for."""
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS
            self._sweep()
        note = self._notes / sha256(run.encode()).hexdigest()[:32]
        if not note.exists():
            self._notes.mkdir(parents=True, exist_ok=True)
            note.write_text(run)

    def _sweep(self) -> None:
        notes = {note: run for note in self._notes.glob("*") if (run := _run_in(note))}
        specs = self._store.view().peek_all(map(cells.spec, notes.values()))
        for (note, run), spec in zip(notes.items(), specs, strict=True):
            if spec is None:
                forget_run(run, self._options)
                note.unlink(missing_ok=True)


def _run_in(note: Path) -> str:
    try:
        return note.read_text()
    except FileNotFoundError:  # Another worker on this host sweeps too.
        return ""
