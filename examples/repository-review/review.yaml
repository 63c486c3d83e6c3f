description: Analyse every Python and TypeScript file of a git repository, and have an agent report on what matters.

budget: {tokens: 100000, usd: 0.50, on_spent: fail}

models:
  - {id: main, provider: openai, model: gpt-4o, default: true}

profiles:
  default:
    bindings:
      repository: {kind: directory, config: {path: "{{ env.REPOSITORY }}", read_only: true}}

tools:
  - id: tracked_files
    execute: ./tools/tracked_files.py
    requirements: [dulwich]
    resources: [repository]
    mock: {kind: fixed, output: [app.py, web/cart.ts]}
  - id: check_python
    execute: ./tools/check_python.py
    requirements: [pyflakes]
    resources: [repository]
    mock: {kind: fixed, output: [{file: app.py, line: 4, message: undefined name 'totl'}]}
  - id: check_typescript
    execute: ./tools/check_typescript.ts
    resources: [repository]
    mock: {kind: fixed, output: [{file: web/cart.ts, line: 2, message: a test is focused}]}

mcps:
  # It needs the `git` program, so it runs on the worker's host. The allow-list leaves out all that writes.
  - id: git
    command: uvx
    args: [--directory, "{{ env.REPOSITORY }}", mcp-server-git@2026.10.19, --repository, .]
    env: {UV_SYSTEM_CERTS: "true"}  # Trust the certificates that the host trusts.
    tools: [git_log, git_show]

agents:
  - id: reviewer
    instructions: >-
      You review a repository, whose repo_path is ".". Read its recent history. Then report the findings that are
      most likely to hurt, ten at most, and leave out matters of taste.
    tools: []
    mcps: [git]
    max_iterations: 8
    actions:
      - id: report
        prompt: "The analysers found {{ input.findings | length }} things. The first 200: {{ input.findings[:200] }}"
        output:
          type: object
          properties:
            summary: {type: string}
            issues:
              type: array
              maxItems: 10
              items:
                type: object
                properties: {file: {type: string}, severity: {enum: [high, medium, low]}, fix: {type: string}}
                required: [file, severity, fix]
          required: [summary, issues]

tasks:
  - {id: files, tool: tracked_files, with: {endings: [.py, .ts]}}
  - id: analyse
    type: collection
    items: "{{ tasks.files.output }}"
    task:
      type: router
      condition: item.endswith('.py')
      routes:
        true: {tool: check_python, with: {file: "{{ item }}"}}
        false: {tool: check_typescript, with: {file: "{{ item }}"}}
  - {id: report, agent: reviewer, action: report, with: {findings: "{{ tasks.analyse.output | flatten }}"}}

outputs:
  files: "{{ tasks.files.output | length }}"
  findings: "{{ tasks.analyse.output | flatten | length }}"
  report: "{{ tasks.report.output }}"

scenarios:
  two-findings:
    tools:
      git.git_log: {kind: fixed, output: "Commit 1a2b3c: Add up the cart"}
    agents:
      reviewer:
        - tool_calls: [{tool: git.git_log, input: {repo_path: .}}]
        - output: {summary: One crash., issues: [{file: app.py, severity: high, fix: Rename totl to total.}]}
  no-code:
    tools:
      tracked_files: {kind: fixed, output: []}
      git.git_log: {kind: fixed, output: ""}
    agents:
      reviewer: [{output: {summary: There is no code., issues: []}}]

tests:
  - id: gives-each-file-to-its-analyser
    scenario: two-findings
    expect:
      calls: {check_python: 1, check_typescript: 1, git.git_log: 1}
      assert:
        - calls.check_typescript[0].input.file == 'web/cart.ts'
        - output.findings == 2
  - id: copes-with-no-code
    scenario: no-code
    expect: {output: {files: 0, findings: 0, report: {summary: There is no code., issues: []}}}
