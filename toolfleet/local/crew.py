"""A command's own worker and scheduler, in a child process that ends when its standard input does."""

import logging
import os
import secrets
import subprocess
import sys
from contextlib import suppress

from toolfleet.settings import Settings
from toolfleet_language.errors import UnavailableError
from toolfleet_scheduler.queues import lane_queue

log = logging.getLogger("toolfleet")

EVERY_RUN = "*"
_PATIENCE_SECONDS = 3.0


class Crew:
    def __init__(self, settings: Settings, redis_url: str, *, every_run: bool = False) -> None:
        self.lane = EVERY_RUN if every_run else lane_queue(secrets.token_hex(6))
        self._process = subprocess.Popen(
            # -P keeps the user's own `worker.py` or `tools/` off the import path.
            [sys.executable, "-P", "-m", "toolfleet.local.crew_main", redis_url, self.lane],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={**os.environ, **settings.as_environment()},
            # Ctrl-C is for the command, which pauses its run first.
            start_new_session=True,
            bufsize=0,
        )

    def open_sandbox(self) -> None:
        """Have it get ready for containers while it starts."""
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")

    def check(self) -> None:
        if (code := self._process.poll()) is not None:
            raise UnavailableError(f"The local worker ended with code {code}. Its runs are kept, and can be resumed.")

    def dismiss(self) -> None:
        """For one that was given no run. It may still be importing, and a refusal need not wait for that."""
        self._process.terminate()

    def close(self) -> None:
        """Waits for calls that nobody could adopt. A second Ctrl-C does not."""
        assert self._process.stdin is not None
        self._process.stdin.close()
        try:
            self._wait()
        except KeyboardInterrupt:
            self._process.kill()
            raise

    def _wait(self) -> None:
        try:
            self._process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            log.warning("Waiting for the local worker to finish the calls that it has begun. Ctrl-C stops them.")
            self._process.wait()
