# It reaches nothing until the entry that uses it sets `network`.
id: http-fetch
description: Fetch a URL. A web page comes back as readable text with its links, and JSON as data.
execute: ./http_fetch.py
timeout: 2m
schema:
  config:
    type: object
    properties:
      methods:
        type: array
        items: {type: string, enum: [GET, HEAD, POST, PUT, PATCH, DELETE]}
        default: [GET, HEAD]
        description: The methods that calls may use.
      headers:
        type: object
        additionalProperties: {type: string}
        description: Sent with every call. This is the place for a token.
    additionalProperties: false
  input:
    type: object
    properties:
      url: {type: string, minLength: 1}
      method: {type: string, enum: [GET, HEAD, POST, PUT, PATCH, DELETE], default: GET}
      headers: {type: object, additionalProperties: {type: string}}
      body: {type: [string, object, array], description: "Text is sent as it is, and anything else as JSON."}
      format:
        type: string
        enum: [text, raw, base64]
        default: text
        description: raw keeps a page's HTML. base64 is for a body that is not text.
      max_chars: {type: integer, minimum: 1, description: Cut the text off after this many characters.}
      allow_error_status: {type: boolean, description: Return a 4xx or 5xx response rather than fail.}
    required: [url]
    additionalProperties: false
  output:
    type: object
    properties:
      url: {type: string, description: After redirects.}
      status: {type: integer}
      headers: {type: object, additionalProperties: {type: string}}
      text: {type: string}
      json: {description: "The body as data, if it is JSON and was not cut off; else null."}
      truncated: {type: boolean}
    required: [url, status, headers, text, json, truncated]
mock:
  kind: fixed
  output: {url: "https://example.com/", status: 200, headers: {}, text: A mock page., json: null, truncated: false}
