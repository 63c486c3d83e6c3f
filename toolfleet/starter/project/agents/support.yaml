# yaml-language-server: $schema=../toolfleet.schema.json
id: support
instructions: You settle refund requests. Look the order up. Refund it in full if it is at most 30 days old.
tools: [find_order]
actions:
  - id: decide
    prompt: "About order {{ input.order }}, the customer writes: {{ input.message }}"
    output:
      type: object
      properties: {refund: {type: number, description: "The amount, or 0."}}
      required: [refund]
