id: read-file
description: Read a file of the workspace, or some of its lines.
execute: ../files.py
config: {operation: read}
resources: [workspace]
on_doubt: retry
schema:
  input:
    type: object
    properties:
      path: {type: string, minLength: 1, description: Relative to the workspace.}
      start_line: {type: integer, minimum: 1, description: "The first line to read, counted from 1."}
      max_lines: {type: integer, minimum: 1}
      encoding:
        type: string
        enum: [utf-8, windows-1252, latin-1, utf-16-le, utf-16-be, base64]
        description: utf-8 if left out. base64 is for a file that is not text.
    required: [path]
    additionalProperties: false
  output:
    type: object
    properties:
      path: {type: string}
      content: {type: string}
      size: {type: integer, description: "Of the whole file, in bytes."}
    required: [path, content, size]
mock: {kind: fixed, output: {path: mock.txt, content: mock, size: 4}}
