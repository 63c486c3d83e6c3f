"""A worker to kill or freeze: it takes a container, prints its id, and sends its call when it reads a line."""

import pickle
import sys
from pathlib import Path

from toolfleet_tools.sandbox.choose import open_sandbox

options, environment, request = pickle.loads(Path(sys.argv[1]).read_bytes())
container = open_sandbox(options).take(environment)
print(container.id, flush=True)
input()
container.send(request)
print(container.result().ending, flush=True)
input()
