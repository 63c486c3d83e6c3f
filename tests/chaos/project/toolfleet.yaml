# The tool `charge` and the model lead to servers of the run's own, so the workload adds those.
name: chaos
tools:
  - id: echo
    execute: "def run(input): return input"
    mock: {kind: echo}
  - id: narrow
    execute: "def run(input): return input"
    mock: {kind: echo}
    concurrency: {limit: 3}
