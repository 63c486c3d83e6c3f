id: run-python
description: >-
  Run a Python script in the workspace. Print what you want to see. Files last from one call to the next, and
  variables do not.
execute: ./run_python.py
resources: [workspace]
# Code that ran out of time or memory would do so again, after repeating its effects.
retry: {attempts: 1}
schema:
  input:
    type: object
    properties:
      code: {type: string, description: The whole script.}
    required: [code]
    additionalProperties: false
  output:
    type: object
    properties:
      stdout: {type: string}
      stderr: {type: string}
      error: {type: [string, "null"], description: Null if the script succeeded.}
      files: {type: array, items: {type: string}, description: The files that it created or changed.}
    required: [stdout, stderr, error, files]
mock: {kind: fixed, output: {stdout: "", stderr: "", error: null, files: []}}
