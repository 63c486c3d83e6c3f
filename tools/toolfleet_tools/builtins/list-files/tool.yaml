id: list-files
description: List the files and folders of the workspace.
execute: ../files.py
config: {operation: list}
resources: [workspace]
on_doubt: retry
schema:
  input:
    type: object
    properties:
      path: {type: string, description: "A folder, relative to the workspace. All of it if left out."}
      pattern: {type: string, pattern: "[^./]", description: "Only paths that end like this, such as *.csv or src/**/*.py."}
      recursive: {type: boolean, default: true}
      limit: {type: integer, minimum: 1, maximum: 50000, default: 1000}
    additionalProperties: false
  output:
    type: object
    properties:
      files:
        type: array
        items:
          type: object
          properties:
            path: {type: string, description: Relative to the workspace.}
            type: {type: string, enum: [file, folder]}
            size: {type: integer, description: In bytes.}
          required: [path, type, size]
      truncated: {type: boolean, description: There are more than the limit.}
    required: [files, truncated]
mock: {kind: fixed, output: {files: [{path: mock.txt, type: file, size: 4}], truncated: false}}
