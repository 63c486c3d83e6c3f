# One try at a plan. This file is loaded as a plan itself, which gives it the project's default model and `env`.
id: toolfleet-plan
description: Ask the project's default model to write a workflow file.
schema:
  input:
    type: object
    properties: {instructions: {type: string}, request: {type: string}}
    required: [instructions, request]
tasks:
  - id: toolfleet-planner
    instructions: "{{ input.instructions }}"
    prompt: "{{ input.request }}"
outputs: "{{ tasks.toolfleet-planner.output.response }}"
