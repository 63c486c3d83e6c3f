import pytest

from toolfleet_language.definitions.agents import AgentTool, Model, Price

HEAD = """\
models:
  - {id: smart, provider: openai, model: gpt-4o, api_key: "{{ env.KEY }}", params: {top_p: 1}, default: true}
mcps: [{id: files, url: "https://example.com/mcp"}]
tools: [{id: b, execute: "def run(i): ..."}, {id: a, execute: "def run(i): ..."}]
"""
SMART = Model("openai", "gpt-4o", "{{ env.KEY }}", params={"top_p": 1}, price=Price(2.5, 10))


def flow(keys, task="{agent: helper}"):
    return f"{HEAD}agents: [{{id: helper, {keys}}}, {{id: other, tools: [], model: 'ollama:small'}}]\ntasks: [{task}]\n"


def agent(folder, keys):
    return folder.workflow(flow(keys)).agents["helper"]


@pytest.mark.parametrize(
    ("keys", "models"),
    [
        ("", [SMART]),
        ("model: smart", [SMART]),
        ("model: 'openai:gpt-4o'", [SMART]),
        ("model: ['ollama:llama3:8b', smart]", [Model("ollama", "llama3:8b"), SMART]),
        ("model: {provider: groq, model: m, price: {input: 1, output: 2}}", [Model("groq", "m", price=Price(1, 2))]),
        ("config: {provider: google, model: m, params: {a: 1}}", [Model("google", "m", params={"a": 1})]),
    ],
)
def test_a_model_is_named_in_any_of_its_forms(folder, keys, models):
    assert list(agent(folder, keys).models) == models


def test_config_adjusts_the_params_of_the_model(folder):
    assert agent(folder, "config: {params: {temperature: 0}}").models[0].params == {"top_p": 1, "temperature": 0}


def test_a_key_is_not_lent_to_another_address(folder):
    [model] = agent(folder, "model: {provider: openai, model: gpt-4o, api_url: 'http://127.0.0.1:1'}").models

    assert model.api_key is None


def test_an_agent_inherits_tools_in_order_of_id_unless_it_has_the_key(folder):
    assert [tool.id for tool in agent(folder, "").tools] == ["a", "b"]
    assert agent(folder, "tools: []").tools == agent(folder, "tools: ").tools == agent(folder, "").mcps == ()


def test_an_agent_calls_tools_agents_and_workflows(folder):
    workflow = folder.workflow(flow("tools: [{id: b, with: {n: 1}}, agent(other), workflow(flow), {id: c, use: a}]"))

    assert workflow.agents["helper"].tools == (
        AgentTool("tool", "b", {"n": 1}),
        AgentTool("agent", "other"),
        AgentTool("workflow", "flow"),
        AgentTool("tool", "c"),
    )
    assert (set(workflow.agents), set(workflow.tools)) == ({"helper", "other"}, {"b", "c"})


def test_an_agent_can_refine_a_tool_unless_the_workflow_also_uses_the_original(folder):
    keys = "tools: [{id: a, approval: true}]"

    assert folder.workflow(flow(keys)).tools["a"].approval == "true"
    assert 'two different tools called "a"' in folder.problem(flow(keys, "{agent: helper}, {tool: a}"))


def test_a_task_without_a_prompt_uses_the_only_action_or_else_its_input(folder):
    action = "actions: [{id: go, prompt: Go, output: {type: object}}]"
    [with_action], [without] = folder.workflow(flow(action)).tasks, folder.workflow(flow("")).tasks

    assert (with_action.prompt, with_action.output_schema) == ("Go", {"type": "object"})
    assert without.prompt == "{{ input }}"


def test_a_prompt_task_is_an_agent_without_tools(folder):
    workflow = folder.workflow(flow("", "{id: sum, prompt: Sum up, output: {type: object}}"))

    assert (workflow.tasks[0].agent, workflow.tasks[0].output_schema) == ("sum", {"type": "object"})
    assert (workflow.agents["sum"].tools, workflow.agents["sum"].models) == ((), (SMART,))


def test_the_transport_of_a_server_is_inferred_and_its_paths_are_settled(folder):
    remote, local = agent(folder, "mcps: [files, {id: own, command: python ./server.py 'a b'}]").mcps

    assert (remote.transport, local.transport) == ("streamable-http", "stdio")
    assert (local.command, local.args) == ("python", (str(folder.path / "server.py"), "a b"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("model: gpt-4o", 'or write "provider:model"'),
        ("model: 'opnai:gpt-4o'", 'Did you mean "openai"?'),
        ("model: {provider: openai-compatible, model: m}", "needs `api_url`"),
        ("model: {provider: openai, model: m, temperature: 0}", "It goes under `params`"),
        ("model: smart, config: {provider: openai, model: m}", "Keep one"),
        ("config: {tool_choice: c}", '"c" is not a tool of agent "helper"'),
        ("tool_format_overrides: {c: bash}", '"c" is not a tool of agent "helper"'),
        ("tools: [a, a]", 'two tools called "a"'),
        ("tools: [agent(nobody)]", 'agent "nobody" is not defined'),
        ("mcps: [flies]", 'Did you mean "files"?'),
        ("mcps: [{id: s, command: x, network: full}]", "holds only in a sandbox"),
        ("mcps: [{id: s, transport: sse}]", "needs `url`"),
        ("instructions: 'Use {{ env.KEY }}'", "That makes it a secret"),
        ("actions: [{id: go, prompt: '{{ item }}'}]", '"item" is not defined here'),
        ("actions: [{id: go, prompt: a}, {id: unused, prompt: '{{ a b }}'}]", "unexpected"),
        ("tools: [agent(other)], budget: {usd: 1}", 'needs the price of model "ollama:small"'),
        ("budget: {on_spent: fail}", "needs `tokens` or `usd`"),
    ],
)
def test_a_faulty_key_of_an_agent_is_one_problem_at_its_line(folder, keys, message):
    problem = folder.problem(flow(keys))

    assert problem.startswith("flow.yaml:5: ")
    assert message in problem


def test_an_unknown_action_is_a_problem(folder):
    assert 'Did you mean "settle"?' in folder.problem(
        flow("actions: [{id: settle, prompt: p}]", "{agent: helper, action: setle}")
    )


def test_a_memory_too_short_for_one_exchange_is_refused(folder):
    problem = folder.problem("agents: [{id: a, memory: {key: k, max_messages: 1}}]\ntasks: [{agent: a}]")

    assert "`max_messages` must be a whole number of 2 or more" in problem
