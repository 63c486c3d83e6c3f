"""The project's one benchmark: `python -m benchmarks --help`."""
