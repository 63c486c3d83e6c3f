"""A long-lived program in a sandbox, joined to the host by two named pipes.

It is an ordinary call whose tool runs the program. What passes through the pipes never enters a container's log.
"""

import os
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from toolfleet_language.definitions.tools import Code
from toolfleet_tools.sandbox.call import Call
from toolfleet_tools.sandbox.contract import Program, Request, Result
from toolfleet_tools.sandbox.files import host_python
from toolfleet_tools.sandbox.launch import BARE_PYTHON_FLAGS, Places

_FOREVER = 10 * 365 * 86400.0
_RUNNER = Path(__file__).parent.parent / "guest" / "program.py"
_BRIDGE = Path(__file__).with_name("bridge.py")


def make_pipes(folder: Path) -> Path:
    """Any user may open them, as the sandbox's must, but on the host only we can reach them."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir()
    folder.chmod(0o755)
    for pipe in (folder / "stdin", folder / "stdout"):
        os.mkfifo(pipe)
        pipe.chmod(0o666)
    return folder


class PipedCommand:
    def __init__(self, call: Call, folder: Path, program: Program, *, is_isolated: bool) -> None:
        self.argv = [str(host_python()), *BARE_PYTHON_FLAGS, str(_BRIDGE), str(folder)]
        self._call = call
        self._folder = folder
        inside = Places().pipes if is_isolated else str(folder)
        request = Request(
            Code("python", _RUNNER.name, {_RUNNER.name: _RUNNER.read_text()}),
            msgspec.json.encode({"argv": program.argv, "pipes": inside}).decode(),
            _FOREVER,
            env=program.env,
            secrets=program.secrets,
            hosts=program.hosts,
            forwards=program.forwards,
        )
        call.send(request)
        self._watcher = threading.Thread(target=self._watch, name="sandbox-command", daemon=True)
        self._watcher.start()

    def stop(self) -> Result:
        self._call.kill()
        self._watcher.join()
        result = self._call.result()
        if result.ending in ("killed", "not_started"):
            return replace(result, message="")
        return replace(result, traceback="", message=result.message or "The program exited.")

    def _watch(self) -> None:
        """Once the program has ended, a bridge must neither open its pipes nor go on waiting to."""
        self._call.result()
        with suppress(OSError):
            pipe = os.open(self._folder / "stdout", os.O_RDWR)
            (self._folder / "stdout").unlink()
            os.close(pipe)
