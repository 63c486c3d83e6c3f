"""`python -m toolfleet` is the `toolfleet` command."""

from toolfleet.cli import main

main()
