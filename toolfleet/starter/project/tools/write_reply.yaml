# yaml-language-server: $schema=../toolfleet.schema.json
id: write_reply
description: Word the reply to the customer.
execute: ./write_reply.ts
schema:
  input:
    type: object
    properties: {order: {type: string}, refund: {type: number}}
    required: [order, refund]
  output:
    type: object
    properties: {text: {type: string}}
    required: [text]
mock: {kind: fixed, output: {text: We have refunded your order.}}
