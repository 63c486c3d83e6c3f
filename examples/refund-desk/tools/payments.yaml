tools:
  - id: send_refund
    description: Send money back to the customer.
    execute: ./payments.py
    requirements: [httpx]
    config: {action: send}
    resources: [payments]
    approval: input.cents > 10000
    # One refund for an order, however many tickets ask for it. Another amount is an error, not a second payment.
    idempotency_key: "refund:{{ input.order }}"
    on_conflict: error
    # The payment server honours the key, so asking again after a crash is safe. If yours does not, remove this line.
    on_doubt: retry
    mock: {kind: fixed, output: {id: re_1, order: A1, cents: 2450, status: pending}}

  - id: cancel_refund
    description: Stop a refund before it is paid out.
    execute: ./payments.py
    requirements: [httpx]
    config: {action: cancel}
    resources: [payments]
    on_doubt: retry
    mock: {kind: fixed, output: {id: re_1, order: A1, cents: 2450, status: cancelled}}
