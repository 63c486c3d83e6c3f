id: todo
description: Keep a checklist for this run. Plan work of several steps with it, and tick each off as you finish it.
execute: ./todo.py
stateful: true
schema:
  input:
    type: object
    properties:
      action: {type: string, enum: [add, start, finish, remove, list]}
      items: {type: array, items: {type: string, minLength: 1}, description: "For add: what is to be done."}
      id: {type: integer, description: "For start, finish and remove: which item."}
    required: [action]
    additionalProperties: false
  output:
    type: object
    properties:
      items:
        type: array
        items:
          type: object
          properties:
            id: {type: integer}
            text: {type: string}
            status: {type: string, enum: [pending, in_progress, done]}
          required: [id, text, status]
      remaining: {type: integer, description: How many are not done.}
    required: [items, remaining]
usage:
  examples:
    - {action: add, items: [Read the report, Write the summary]}
    - {action: start, id: 1}
    - {action: finish, id: 1}
    - {action: remove, id: 2}
    - {action: list}
mock: {kind: fixed, output: {items: [], remaining: 0}}
