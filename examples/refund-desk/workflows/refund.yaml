description: Decide on a refund request, pay it once, and book it.

triggers:
  - type: webhook
    slug: refunds
    secret: "{{ env.HELP_DESK_SECRET }}"
    dedupe_key: "{{ payload.ticket }}"

schema:
  input:
    type: object
    properties: {ticket: {type: string}, order: {type: string}, message: {type: string}}
    required: [ticket, order, message]

agents:
  - id: clerk
    instructions: >-
      You settle refund requests. Look the order up first. Refund what was paid if the goods are faulty and the order
      is at most 30 days old. Otherwise, or if it has been refunded already, refund nothing.
    # The order is fixed here, so no message can talk the model into reading another.
    tools: [{id: find_order, with: {order: "{{ input.order }}"}}]
    budget: {tokens: 30000}
    actions:
      - id: decide
        prompt: "The customer writes: {{ input.message }}"
        output:
          type: object
          properties:
            cents: {type: integer, minimum: 0, description: "What to refund, or 0."}
            reply: {type: string, description: What to tell the customer.}
          required: [cents, reply]

tasks:
  - {id: decide, agent: clerk, action: decide, with: {order: "{{ input.order }}", message: "{{ input.message }}"}}
  - id: pay
    if: tasks.decide.output.cents > 0
    tool: send_refund
    with: {order: "{{ input.order }}", cents: "{{ tasks.decide.output.cents }}"}
    compensate: {tool: cancel_refund, with: {id: "{{ output.id }}"}}
  - id: book
    if: tasks.pay.status == 'succeeded'
    tool: book_refund
    with: {order: "{{ input.order }}", refund: "{{ tasks.pay.output.id }}"}

outputs:
  refund: "{{ tasks.pay.output }}"
  reply: "{{ tasks.decide.output.reply }}"

scenarios:
  small:
    agents:
      clerk: &refunds-a-teapot
        - tool_calls: [{tool: find_order, input: {}}]
        - output: {cents: 2450, reply: We have refunded your teapot.}
  large:
    agents:
      clerk: [{output: {cents: 48000, reply: We have refunded your espresso machine.}}]
  too-late:
    agents:
      clerk: [{output: {cents: 0, reply: Your order is more than 30 days old.}}]
  books-closed:
    agents: {clerk: *refunds-a-teapot}
    tools: {book_refund: {kind: error, message: The books are closed.}}

tests:
  - id: pays-a-small-refund-unasked
    scenario: small
    input: &request {ticket: T1, order: A1, message: It arrived broken.}
    expect:
      order: [find_order, send_refund, book_refund]
      assert: ["calls.send_refund[0].input == {'order': 'A1', 'cents': 2450}"]
  - id: holds-a-large-refund
    scenario: large
    input: *request
    expect: {status: waiting, calls: {send_refund: 0}}
  - id: pays-a-large-refund-once-approved
    scenario: large
    input: *request
    approvals: {send_refund: {approve: true}}
    expect: {calls: {send_refund: 1, book_refund: 1}}
  - id: pays-nothing-when-rejected
    scenario: large
    input: *request
    approvals: {send_refund: {approve: false}}
    expect: {status: failed, calls: {send_refund: 0, book_refund: 0}}
  - id: refuses-an-old-order
    scenario: too-late
    input: *request
    expect: {output: {refund: null, reply: Your order is more than 30 days old.}}
  - id: cancels-a-refund-that-cannot-be-booked
    scenario: books-closed
    input: *request
    expect:
      error: The books are closed.
      assert: ["calls.cancel_refund[0].input.id == calls.send_refund[0].output.id"]
