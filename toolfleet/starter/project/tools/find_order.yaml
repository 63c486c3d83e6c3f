# yaml-language-server: $schema=../toolfleet.schema.json
id: find_order
description: Look an order up by its id.
execute: ./find_order.py
schema:
  input:
    type: object
    properties: {order: {type: string}}
    required: [order]
  output:
    type: object
    properties: {item: {type: string}, total: {type: number}, days_old: {type: integer}}
    required: [item, total, days_old]
# Tests and --mock get this answer, and need no sandbox.
mock: {kind: fixed, output: {item: Teapot, total: 24.5, days_old: 3}}
