agents:
  - {id: clerk, instructions: Charge the order and quote the result., tools: [charge], budget: {tokens: 1000000}}
tasks:
  - {id: ask, agent: clerk, prompt: "{{ input.order }}"}
outputs: "{{ tasks.ask.output.response | fromjson }}"
