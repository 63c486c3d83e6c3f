id: write-file
description: Create or replace a file in the workspace, with the folders that it needs.
execute: ../files.py
config: {operation: write}
resources: [workspace]
schema:
  input:
    type: object
    properties:
      path: {type: string, minLength: 1, description: Relative to the workspace.}
      content: {type: string}
      encoding:
        type: string
        enum: [utf-8, windows-1252, latin-1, utf-16-le, utf-16-be, base64]
        description: utf-8 if left out. base64 is for content that is not text.
    required: [path, content]
    additionalProperties: false
  output:
    type: object
    properties:
      path: {type: string}
      size: {type: integer, description: In bytes.}
    required: [path, size]
mock: {kind: fixed, output: {path: mock.txt, size: 4}}
