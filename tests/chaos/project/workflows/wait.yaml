tasks:
  - {type: wait, duration: 1s}
  - {id: told, type: wait, wait_for: go}
  - {tool: echo, with: {n: "{{ input.n + tasks.told.output }}"}}
