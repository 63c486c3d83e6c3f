"""Runs the demo's workflow on this repository's own source, and prints its report."""

import json
import subprocess
import sys
from pathlib import Path

WORKFLOW = Path(__file__).with_name("hotspots.yaml")
SCRIPTED = ["--scenario", "scripted"]

print("Looking for the hardest functions in Toolfleet's own source, with Python and TypeScript tools and an agent.")
if SCRIPTED:
    print("The tools run for real, each call in its own sandbox. The model is scripted, so no key is needed.")
print(flush=True)

command = subprocess.Popen([sys.executable, "-m", "toolfleet", "run", WORKFLOW, *SCRIPTED], stdout=subprocess.PIPE)
try:
    output, _ = command.communicate()
except KeyboardInterrupt:  # The command has had Ctrl-C too, and is pausing its run.
    sys.exit(command.wait())
if command.returncode:
    sys.exit(command.returncode)

report = json.loads(output)
print(f"\n{report['summary']}\n\n{report['table']}\n\nThe agent says: {report['advice']}")
