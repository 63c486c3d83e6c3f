# yaml-language-server: $schema=../toolfleet.schema.json
id: refund
description: Decide on a refund, and word the reply.
schema:
  input:
    type: object
    properties:
      order: {type: string, default: A1}
      message: {type: string, default: It arrived broken.}

tasks:
  - id: decide
    agent: support
    action: decide
    with: {order: "{{ input.order }}", message: "{{ input.message }}"}
  - id: reply
    tool: write_reply
    with: {order: "{{ input.order }}", refund: "{{ tasks.decide.output.refund }}"}

outputs:
  refund: "{{ tasks.decide.output.refund }}"
  reply: "{{ tasks.reply.output.text }}"

# A scenario scripts the model, and can replace the tools' own mocks.
scenarios:
  mocked:
    agents: &script
      support:
        - tool_calls: [{tool: find_order, input: {order: A1}}]
        - output: {refund: 24.5}
  real-tools:
    agents: *script
    tools: {find_order: real, write_reply: real}

tests:
  - id: refunds-a-recent-order
    scenario: mocked
    input: {order: A1, message: The lid is cracked.}
    expect:
      output: {refund: 24.5, reply: We have refunded your order.}
      calls: {find_order: 1, write_reply: 1}
