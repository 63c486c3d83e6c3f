"""Runs a private Redis until no command uses it: `redis_keeper.py FOLDER COMMAND...`. It imports nothing of ours."""

import fcntl
import os
import subprocess
import sys
from threading import Thread


def main(folder: str, command: list[str]) -> None:
    # The server inherits this lock, so two can never write one folder, even if a keeper is killed.
    sole = os.open(f"{folder}/server.lock", os.O_CREAT | os.O_RDWR, 0o600)
    fcntl.flock(sole, fcntl.LOCK_EX)
    server = subprocess.Popen(command, pass_fds=[sole])

    def stop_when_unused() -> None:
        fcntl.flock(os.open(f"{folder}/users.lock", os.O_RDWR), fcntl.LOCK_EX)
        server.terminate()

    Thread(target=stop_when_unused, daemon=True).start()
    server.wait()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
