name: refund-desk
description: Settles the refund requests that a help desk sends by webhook.

models:
  - {id: main, provider: openai, model: gpt-4o, default: true}

profiles:
  default:
    bindings:
      orders: {kind: sqlite, config: {path: data/orders.db}}
      payments: {kind: http, config: {base_url: "{{ env.PAYMENTS_URL }}"}}
