description: Find the functions in a Python code base that are hardest to follow, and say how to simplify one.

schema:
  input:
    type: object
    properties:
      folders:
        type: array
        items: {type: string}
        default: [toolfleet, worker, scheduler, tools, language]
      top: {type: integer, minimum: 1, default: 5}

profiles:
  default:
    bindings:
      source: {kind: directory, config: {path: ../.., read_only: true}}

tools:
  - id: measure
    description: Count the branches and lines of every Python function in a folder.
    execute: ./tools/measure.py
    resources: [source]
  - id: rank
    description: Pick the functions with the most branches, and lay them out as a table.
    execute: ./tools/rank.ts
  - id: read_function
    description: Read the source of the function at a rank of the table.
    execute: ./tools/read_function.py
    resources: [source]
    schema:
      input:
        type: object
        properties: {rank: {type: integer, minimum: 1}, ranking: {type: array}}
        required: [rank, ranking]

agents:
  - id: reviewer
    model: "openai:gpt-4o"
    instructions: You review code. Read a function before you judge it, and answer in three sentences at most.
    tools:
      - {id: read_function, with: {ranking: "{{ input.ranking }}"}}

tasks:
  - id: survey
    type: collection
    items: "{{ input.folders }}"
    task: {id: folder, tool: measure, with: {folder: "{{ item }}"}}
  - id: order
    tool: rank
    with: {folders: "{{ tasks.survey.output }}", top: "{{ input.top }}"}
  - id: review
    agent: reviewer
    with: {table: "{{ tasks.order.output.table }}", ranking: "{{ tasks.order.output.ranking }}"}
    prompt: "Which of these functions would you simplify first, and how?\n\n{{ input.table }}"

outputs:
  summary: "{{ tasks.order.output.summary }}"
  table: "{{ tasks.order.output.table }}"
  advice: "{{ tasks.review.output.response }}"

scenarios:
  scripted:
    tools: {measure: real, read_function: real}
    agents:
      reviewer:
        - tool_calls: [{tool: read_function, input: {rank: 1}}]
        - text: This reply is scripted. A real model would say here how to simplify the function that it read.
