agents:
  - {id: helper, instructions: Help., tools: [echo]}
scenarios:
  script:
    agents:
      helper:
        - tool_calls: [{tool: echo, input: {n: 1}}, {tool: echo, input: {n: 2}}]
        - text: done
tasks:
  - {id: ask, agent: helper, prompt: "Number {{ input.n }}"}
  - {tool: echo, with: {n: "{{ input.n }}", said: "{{ tasks.ask.output.response }}"}}
