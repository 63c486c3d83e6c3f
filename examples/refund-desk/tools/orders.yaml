tools:
  - id: find_order
    description: Look the customer's order up.
    execute: ./find_order.py
    resources: [orders]
    on_doubt: retry
    schema:
      input: {type: object, properties: {order: {type: string}}, required: [order]}
    mock: {kind: fixed, output: {item: Teapot, paid_cents: 2450, days_old: 3, refund: null}}

  - id: book_refund
    description: Note a refund on its order.
    execute: ./book_refund.py
    resources: [orders]
    on_doubt: retry
    mock: {kind: echo}
