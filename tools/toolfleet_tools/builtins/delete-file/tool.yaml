id: delete-file
description: Delete a file or folder of the workspace.
execute: ../files.py
config: {operation: delete}
resources: [workspace]
schema:
  input:
    type: object
    properties:
      path: {type: string, minLength: 1, description: Relative to the workspace.}
      recursive: {type: boolean, description: Needed for a folder that is not empty.}
    required: [path]
    additionalProperties: false
  output:
    type: object
    properties:
      path: {type: string}
      deleted: {type: boolean, description: False if there was nothing at that path.}
    required: [path, deleted]
mock: {kind: fixed, output: {path: mock.txt, deleted: true}}
