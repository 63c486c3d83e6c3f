from tests.support.model_server import ModelServer

NEVER = '"def run(input): raise SystemError(input)"'


def test_every_kind_of_mock_answers_in_place_of_its_tool(check, tmp_path):
    (tmp_path / "mocks.py").write_text(
        "def double(input):\n    return input['n'] * 2\n\n"
        "def total(input, state):\n    state['sum'] = state.get('sum', 0) + input['n']\n    return state['sum']\n"
    )
    assert not check(f"""
        tools: [{{id: t, execute: {NEVER}, mock: {{kind: fixed, output: own}}}}]
        tasks:
          - {{type: collection, mode: sequential, items: [1, 2, 3], task: {{tool: t, with: {{n: "{{{{ item }}}}"}}}}}}
        scenarios:
          fixed: {{tools: {{t: {{kind: fixed, output: 7}}}}}}
          echo: {{tools: {{t: {{kind: echo}}}}}}
          sequence: {{tools: {{t: {{kind: sequence, outputs: [a, b]}}}}}}
          error: {{tools: {{t: {{kind: error, message: no stock}}}}}}
          callable: {{tools: {{t: {{kind: callable, callable: "mocks:double"}}}}}}
          stateful: {{tools: {{t: {{kind: stateful_callable, callable: "mocks:total"}}}}}}
        tests:
          - {{expect: {{output: [own, own, own]}}}}
          - {{scenario: fixed, expect: {{output: [7, 7, 7]}}}}
          - {{scenario: echo, expect: {{output: [{{n: 1}}, {{n: 2}}, {{n: 3}}]}}}}
          - {{scenario: sequence, expect: {{output: [a, b, b]}}}}
          - {{scenario: error, expect: {{error: no stock}}}}
          - {{scenario: callable, expect: {{output: [2, 4, 6]}}}}
          - {{scenario: stateful, expect: {{output: [1, 3, 6]}}}}
          - {{scenario: stateful, expect: {{output: [1, 3, 6]}}}}
    """)


def test_a_mock_is_checked_against_the_output_schema(check):
    faults = check(f"""
        tools:
          - id: t
            execute: {NEVER}
            schema: {{output: {{type: object, required: [receipt]}}}}
            mock: {{kind: echo}}
        tasks: [{{tool: t}}]
        tests: [{{id: wrong}}]
    """)
    assert 'The mock of "t" gave an invalid output' in faults["wrong"]
    assert "receipt" in faults["wrong"]


def test_a_pure_tool_runs_for_real_and_a_real_one_gets_its_secret_from_dotenv(check, tmp_path):
    (tmp_path / ".env").write_text("SHOP_WORD=sesame\n")
    assert not check("""
        tools:
          - {id: pure, execute: "def run(input): return 6 * 7"}
          - {id: keyed, execute: "def run(input, config): return len(config['k'])", config: {k: "{{ env.SHOP_WORD }}"}}
        tasks: [{id: both, type: parallel, tasks: [{id: a, tool: pure}, {id: b, tool: keyed}]}]
        scenarios: {s: {tools: {keyed: real}}}
        tests: [{scenario: s, expect: {output: {a: 42, b: 6}}}]
    """)


def test_an_unmocked_tool_with_a_resource_is_refused_and_touches_nothing(write, verdicts_of, tmp_path):
    (tmp_path / "ledger").mkdir()
    [verdict] = verdicts_of(
        write("""
        tools:
          - id: pay
            resources: [ledger]
            execute: |
              def run(input, config, ctx):
                  open(f"{ctx.resources['ledger'].path}/paid", "w").close()
        profiles: {default: {bindings: {ledger: {kind: directory, config: {path: ledger}}}}}
        tasks: [{tool: pay}]
        tests: [{}]
    """)
    )
    assert verdict.played.is_invalid
    assert 'tool "pay" has resources, so a mocked run will not call it' in verdict.faults[0]
    assert not list((tmp_path / "ledger").iterdir())


def test_agents_prompts_and_mcp_tools_are_scripted_and_reach_no_server(check, tmp_path):
    with ModelServer() as server:
        faults = check(
            f"""
            models: [{server.model(default=True)}]
            agents:
              - id: helper
                mcps: [{{id: clock, transport: streamable-http, url: "{server.url()}/mcp"}}]
            tasks:
              - {{id: ask, agent: helper, prompt: What time is it?}}
              - {{id: sum-up, prompt: "Shorten: {{{{ tasks.ask.output.response }}}}", output: {{type: object}}}}
            scenarios:
              noon:
                tools: {{clock.now: {{kind: fixed, output: "12:00"}}}}
                agents:
                  helper: [{{tool_calls: [{{tool: clock.now, input: {{zone: UTC}}}}]}}, {{text: It is noon.}}]
                  sum-up: [{{prompt: "Shorten: It is noon.", output: {{hour: 12}}}}]
            tests:
              - scenario: noon
                expect:
                  output: {{hour: 12}}
                  calls: {{clock.now: 1, helper: 1, sum-up: 1}}
                  order: [helper, clock.now, sum-up]
                  assert: ["calls['clock.now'][0].input.zone == 'UTC'"]
              - {{id: unscripted}}
        """
        )
        assert server.connections == 0
    assert list(faults) == ["unscripted"]
    assert "a mocked run never calls a model" in faults["unscripted"]


def test_tests_share_no_idempotency_record(check):
    assert not check(f"""
        tools: [{{id: pay, execute: {NEVER}, idempotency_key: same, mock: {{kind: echo}}}}]
        tasks: [{{tool: pay, with: "{{{{ input }}}}"}}, {{tool: pay, with: {{n: 0}}}}]
        tests:
          - {{input: {{n: 1}}, expect: {{output: {{n: 1}}, calls: {{pay: 1}}}}}}
          - {{input: {{n: 2}}, expect: {{output: {{n: 2}}, calls: {{pay: 1}}}}}}
    """)


def test_a_test_can_choose_its_profile(check):
    assert not check("""
        tools: [{id: t, resources: [r], execute: "def run(i, c, ctx): return ctx.resources['r'].config['name']"}]
        profiles:
          default: {bindings: {r: {kind: custom, config: {name: usual}}}}
          ci: {bindings: {r: {kind: custom, config: {name: ci}}}}
        scenarios: {s: {tools: {t: real}}}
        tasks: [{tool: t}]
        tests: [{scenario: s, expect: {output: usual}}, {scenario: s, profile: ci, expect: {output: ci}}]
    """)


def test_a_scripted_call_of_a_tool_that_the_agent_lacks_fails_its_test(write, faults_of):
    path = write("""
        tools: [{id: charge, execute: "def run(i): pass"}]
        agents: [{id: a}]
        tasks: [{agent: a, prompt: Hi}]
        scenarios: {s: {agents: {a: [{tool_calls: [{tool: chrage}]}, {text: Done}]}}}
        tests: [{id: t, scenario: s}]
    """)
    fault = faults_of(path)["t"]
    assert "was refused" in fault and "charge" in fault


def test_an_assert_that_was_quoted_twice_fails(write, faults_of):
    path = write("tasks: [{type: aggregate, outputs: 1}]\ntests: [{id: t, expect: {assert: [\"'output == 5'\"]}}]")
    assert "gives the text" in faults_of(path)["t"]
