from random import Random

import jsonschema
import msgspec
import yaml

from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.errors import DefinitionError
from toolfleet_language.project import json_schema

ROUNDS = 80
EVERYTHING = """
description: Uses every task type.
version: 1.10
schema:
  input: {type: object, properties: {text: {type: string}, rows: {type: array, default: []}}}
env: {REGION: eu, TOKEN: "{{ env.PAY_TOKEN }}"}
defaults: {retry: {attempts: 2}, timeout: 1m}
models:
  - {id: smart, provider: openai, model: gpt-4o, api_key: "{{ env.KEY }}", default: true}
mcps:
  - {id: clock, command: mcp-server-time --local-timezone UTC, requirements: [mcp-server-time]}
tools:
  - id: charge
    description: Charge a customer once for an order.
    execute: |
      def run(input, config, ctx):
          return {"receipt": f"{input['order']}/{config['currency']}", "key": ctx.idempotency_key}
    schema:
      config: {type: object, properties: {token: {type: string}, currency: {type: string, default: USD}}}
      input: {type: object, properties: {order: {type: string}}, required: [order]}
      output: {type: object, required: [receipt]}
    config: {token: "{{ env.TOKEN }}"}
    idempotency_key: "charge:{{ input.order }}"
    on_doubt: {reconcile: shout}
    rate_limit: {calls: 5, per: 1s}
    approval: input.order != 'A1'
    network: [api.example.com, "*.example.com", "localhost:8080"]
    resources: [notes]
    mock: {kind: fixed, output: {receipt: test}}
  - id: shout
    execute: |
      export async function run(input: { text: string }) { return { text: input.text.toUpperCase() }; }
  - use: toolfleet/tools:*
agents:
  - id: support
    instructions: You settle billing questions in {{ env.REGION }}.
    tools: [charge, {id: shout, with: {text: "{{ input.request }}"}}, ask-human, read_file]
    mcps: [clock]
    budget: {usd: 1}
    memory: {key: "{{ input.request }}"}
    actions:
      - id: settle
        prompt: "Request: {{.input.request}}"
        output: {type: object, properties: {done: {type: boolean}}, required: [done]}
profiles:
  default: {bindings: {notes: {kind: postgres, config: {dsn: "{{ env.NOTES_DSN }}"}}}}
  ci: {extends: default, bindings: {notes: {kind: sqlite, config: {path: ":memory:"}}}}
tasks:
  - {id: answer, agent: support, action: settle, with: {request: "{{ input.text }}"}}
  - id: pay-all
    type: collection
    items: "{{ input.rows }}"
    filter: item.due
    task:
      use: tool(charge)
      with: {order: "{{ item.order }}"}
      compensate: {tool: shout, with: {text: "{{ output.receipt }}"}}
  - id: both
    type: parallel
    tasks:
      - {id: a, prompt: "Sum up {{ tasks.pay-all.output }}"}
      - {id: b, depends_on: [a], type: aggregate, outputs: "{{ tasks.a.output.response }}"}
  - {type: loop, task: {tool: shout, with: {text: "{{ index }}"}}, until: output.text == '3', interval: 1s}
  - {id: ok, type: approval, prompt: Go on?, timeout: 1d, on_timeout: late}
  - {type: wait, wait_for: paid, condition: signal.payload.ok}
  - {type: router, condition: tasks.answer.output.done, routes: {true: tell, default: late}}
  - {id: late, type: fail, message: Too late}
  - id: tell
    type: composite
    tasks: [{type: signal, signal: {id: done, payload: {run: "{{ run.id }}"}}}, {type: wait, duration: 5 minutes}]
outputs: {done: "{{ tasks.answer.output.done }}"}
schedule: {cron: "@daily", timezone: Europe/Paris}
triggers:
  - {type: webhook, slug: hook, secret: "{{ env.HOOK }}", dedupe_key: "{{ headers.x-delivery }}"}
  - {type: signal, name: go}
scenarios:
  happy:
    tools: {charge: {kind: sequence, outputs: [{receipt: r1}]}, shout: real, clock.now: {kind: echo}}
    agents:
      support:
        - tool_calls: [{tool: charge, input: {order: A1}}]
        - output: {done: true}
      a: [{text: Fine.}]
tests:
  - id: settles
    scenario: happy
    input: {text: hi}
    signals: [{name: paid, payload: {ok: true}}]
    approvals: {ok: [{approve: true}]}
    expect: {output: {done: true}, calls: {charge: 1}, assert: [output.done]}
"""


def as_data(text):
    return yaml.load(text.replace("{true:", "{'true':"), yaml.CSafeLoader)


def test_a_file_that_uses_everything_loads_and_survives_being_stored(folder):
    bundle = folder.load(EVERYTHING)
    workflow = bundle.workflows["flow"]

    assert msgspec.json.decode(msgspec.json.encode(bundle), type=Bundle) == bundle
    assert (bundle.project, bundle.version) == ("flow", "1.10")
    assert sorted(workflow.tools) == ["ask-human", "charge", "read_file", "shout"]
    assert [task.id for task in workflow.tasks][3:7] == ["loop-1", "ok", "wait-1", "router-1"]
    assert workflow.schedule.cron == "0 0 * * *"
    assert workflow.scenarios["happy"].agents["support"][1].text == '{"done":true}'


def test_the_same_files_in_another_folder_give_the_same_bundle(folder):
    first = folder.load(EVERYTHING)
    folder.path = folder.path.parent / "deeper" / "copy"

    assert folder.load(EVERYTHING) == first


def test_the_schema_for_editors_accepts_that_file_and_refuses_a_misspelt_key():
    jsonschema.Draft202012Validator.check_schema(json_schema())
    validator = jsonschema.Draft202012Validator(json_schema())

    assert validator.is_valid(as_data(EVERYTHING))
    assert not validator.is_valid({"tasks": [{"tool": "a", "wiht": {}}]})


def places(value):
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(member, dict | list):
            yield from places(member)


def test_no_slip_in_that_file_ends_in_a_traceback_or_a_bundle_that_cannot_be_read_back(folder):
    slips = [
        None,
        "",
        "x",
        "{{",
        "{{ x }}",
        -1,
        0.5,
        True,
        [],
        [None],
        [[]],
        {},
        {"x": {}},
        {"id": "a"},
        "charge",
        "a/b:c",
    ]
    original = msgspec.json.encode(as_data(EVERYTHING))
    random = Random(7)
    refused = 0
    for _ in range(ROUNDS):
        document = msgspec.json.decode(original)
        for holder, key in random.sample(list(places(document)), 2):
            holder[key] = random.choice(slips)
            if isinstance(holder, dict) and random.random() < 0.2:
                del holder[key]
        try:
            bundle = folder.load(msgspec.json.encode(document).decode())
        except DefinitionError:
            refused += 1
        else:
            assert msgspec.json.decode(msgspec.json.encode(bundle), type=Bundle) == bundle
    assert 0 < refused < ROUNDS
