id: ask-human
description: Ask a person a question and wait for the answer. Use it only for what you cannot find out or decide yourself.
schema:
  input:
    type: object
    properties:
      question: {type: string, minLength: 1, description: "The question, with all that the person needs to answer it."}
    required: [question]
    additionalProperties: false
  output:
    type: object
    properties:
      answer: {type: string}
    required: [answer]
mock: {kind: fixed, output: {answer: "yes"}}
