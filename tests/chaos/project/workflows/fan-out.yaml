tasks:
  - id: both
    type: parallel
    tasks:
      - id: each
        type: collection
        items: "{{ range(6) | list }}"
        task: {tool: narrow, with: {n: "{{ input.n + item }}"}}
      - {id: child, workflow: chain, with: {n: "{{ input.n }}"}}
outputs:
  each: "{{ tasks.both.output.each | map(attribute='n') | list }}"
  child: "{{ tasks.both.output.child }}"
