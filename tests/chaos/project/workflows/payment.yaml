tasks:
  - {id: pay, tool: charge, with: {order: "{{ input.order }}"}}
