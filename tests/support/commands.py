"""The `toolfleet` command as a process that a test watches: with its output in files, or on a terminal."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path
from textwrap import dedent
from uuid import uuid4

from tests.support.fleet import TOOLFLEET, clean_environment
from tests.support.sandboxes import until

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def printed(done):
    """The JSON that a command which succeeded has printed."""
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Background:
    def __init__(self, arguments, cwd: Path, env):
        self._out, self._err = (cwd / f"{uuid4().hex}.{name}" for name in ("out", "err"))
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [*TOOLFLEET, *map(str, arguments)],
                cwd=cwd,
                env=clean_environment(**env),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    def says(self, words):
        until(lambda: words in self._err.read_text() or self.process.poll() is not None, 90)
        assert words in self._err.read_text()

    def finish(self):
        code = self.process.wait(90)
        return subprocess.CompletedProcess(self.process.args, code, self._out.read_text(), self._err.read_text())

    def close(self):
        self.process.kill()
        self.process.wait()


class OnTerminal:
    """Standard input and error are a terminal. Standard output is a pipe, as in `result=$(toolfleet run ...)`."""

    def __init__(self, arguments, cwd: Path, env):
        self._keyboard, screen = pty.openpty()
        fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        self.process = subprocess.Popen(
            [*TOOLFLEET, *map(str, arguments)],
            cwd=cwd,
            env=clean_environment(**env, TERM="xterm", COLUMNS=160, LINES=50),
            stdin=screen,
            stdout=subprocess.PIPE,
            stderr=screen,
            text=True,
            # A shell makes its background jobs ignore Ctrl-C, and the test run may be one.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(screen)
        self.raw = b""
        self._seen = 0

    @property
    def text(self):
        return _ESCAPES.sub("", self.raw.decode(errors="replace"))

    def shows(self, words):
        """Wait for these words, after those that were last waited for."""
        deadline = time.monotonic() + 90
        while (at := self.text.find(words, self._seen)) < 0:
            assert self._read(deadline), f"{words!r} never came:\n{self.text[-3000:]}"
        self._seen = at + len(words)

    def answer(self, question, reply):
        self.shows(question)
        self.type(f"{reply}\n")

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def finish(self):
        deadline = time.monotonic() + 90
        while self._read(deadline):
            pass
        output, _ = self.process.communicate(timeout=30)
        return subprocess.CompletedProcess(self.process.args, self.process.returncode, output, self.text)

    def _read(self, deadline):
        if not select.select([self._keyboard], [], [], max(0, deadline - time.monotonic()))[0]:
            return False
        try:
            data = os.read(self._keyboard, 65536)
        except OSError:  # Linux's way to say that the other end has closed.
            return False
        self.raw += data
        return bool(data)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        os.close(self._keyboard)
