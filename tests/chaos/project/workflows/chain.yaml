tasks:
  - {id: a, tool: echo, with: {n: "{{ input.n + 1 }}"}}
  - {id: b, tool: echo, with: {n: "{{ tasks.a.output.n * 2 }}"}}
  - {id: c, tool: echo, with: {n: "{{ tasks.b.output.n + 3 }}"}}
outputs: "{{ tasks.c.output.n }}"
