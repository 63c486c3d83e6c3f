id: edit-file
description: Replace a piece of text in a file of the workspace.
execute: ../files.py
config: {operation: edit}
resources: [workspace]
schema:
  input:
    type: object
    properties:
      path: {type: string, minLength: 1, description: Relative to the workspace.}
      old_text: {type: string, minLength: 1, description: "Exactly as it is in the file, where it must occur once."}
      new_text: {type: string}
      replace_all: {type: boolean, description: "Replace every occurrence, however many there are."}
      encoding:
        type: string
        enum: [utf-8, windows-1252, latin-1, utf-16-le, utf-16-be]
        description: The file's own. utf-8 if left out.
    required: [path, old_text, new_text]
    additionalProperties: false
  output:
    type: object
    properties:
      path: {type: string}
      replacements: {type: integer}
    required: [path, replacements]
mock: {kind: fixed, output: {path: mock.txt, replacements: 1}}
