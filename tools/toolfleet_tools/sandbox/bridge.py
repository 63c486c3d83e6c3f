"""A command that joins its stdin and stdout to the named pipes of a program in a sandbox."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path


def _feed(pipe: Path) -> None:
    with suppress(OSError), pipe.open("wb") as stdin:
        while data := os.read(0, 2**16):
            stdin.write(data)
            stdin.flush()


def main(folder: Path) -> None:
    threading.Thread(target=_feed, args=(folder / "stdin",), daemon=True).start()
    with suppress(OSError), (folder / "stdout").open("rb", buffering=0) as stdout:
        while data := stdout.read(2**16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
