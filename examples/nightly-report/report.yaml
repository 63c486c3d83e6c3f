description: Every night, sum up the day before, and have an agent chart and explain it.

schedule: {cron: "30 2 * * *", timezone: Europe/Oslo, overlap: skip}
budget: {tokens: 60000}

schema:
  input:
    type: object
    properties:
      day: {type: string, pattern: '^\d{4}-\d\d-\d\d$', description: "Default: the day before the run was due."}

models:
  - {id: main, provider: openai, model: gpt-4o, default: true}

profiles:
  default:
    bindings:
      sales: {kind: directory, config: {path: data, read_only: true}}
      reports: {kind: directory, config: {path: reports}}

tools:
  - id: sum_up
    execute: ./tools/sum_up.py
    requirements: [pandas]
    resources: [sales, workspace]
    on_doubt: retry
    mock: {kind: fixed, output: {revenue: 900, by_region: {north: 500, south: 400}}}
  # The model's code has no network, and sees only this run's workspace: neither the sales nor other reports.
  - {id: python, use: "toolfleet/tools:run-python", requirements: [pandas, matplotlib], on_doubt: retry}
  - id: publish
    execute: ./tools/publish.py
    resources: [workspace, reports]
    on_doubt: retry
    mock: {kind: echo}

agents:
  - id: analyst
    instructions: >-
      You write a short daily sales report. week.csv has a row for each day and a column of revenue for each region.
      Study it with pandas, and draw it with matplotlib as chart.png. State only figures that you have seen.
    tools: [python]
    max_iterations: 8
    actions:
      - id: explain
        prompt: "Report on {{ input.day }}. Its totals: {{ input.totals }}"
        output:
          type: object
          properties: {headline: {type: string}, notes: {type: array, items: {type: string}, maxItems: 5}}
          required: [headline, notes]

tasks:
  - id: when
    type: aggregate
    outputs: {day: "{{ input.day | default(run.scheduled_at | default(run.started_at) | shift('-1d') | date) }}"}
  - {id: totals, tool: sum_up, with: {day: "{{ tasks.when.output.day }}"}}
  - id: explain
    agent: analyst
    action: explain
    with: {day: "{{ tasks.when.output.day }}", totals: "{{ tasks.totals.output }}"}
  - {id: save, tool: publish, with: {day: "{{ tasks.when.output.day }}", report: "{{ tasks.explain.output }}"}}

scenarios:
  slow-day:
    agents:
      analyst: &script
        - tool_calls: [{tool: python, input: {code: "print(open('week.csv').read())"}}]
        - output: {headline: Revenue fell by a quarter, notes: [The south was slow.]}
  no-sales:
    agents: {analyst: *script}
    tools: {sum_up: {kind: error, message: There are no sales for that day.}}

tests:
  - id: publishes-the-day-that-is-asked-for
    scenario: slow-day
    input: {day: 2026-03-08}
    expect:
      order: [sum_up, python, publish]
      assert: ["calls.publish[0].input.day == '2026-03-08'"]
  - id: asks-no-model-when-the-data-is-late
    scenario: no-sales
    expect: {error: no sales, calls: {analyst: 0, publish: 0}}
