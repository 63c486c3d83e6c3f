"""Making tasks from their keys."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from toolfleet_language.definitions import tasks as kinds
from toolfleet_language.definitions.agents import Agent
from toolfleet_language.definitions.tasks import Task
from toolfleet_language.grammar.nodes import Fields, ReportedError
from toolfleet_language.grammar.shapes import is_misspelt
from toolfleet_language.loading.catalog import merged_env, undefined
from toolfleet_language.loading.reach import CALLEE, Reach

Keys = dict[str, Any]
_CALLEES = ("tool", "agent", "workflow", "use")
_KEYS_OF_CALLEE = {
    "tool": (),
    "workflow": (),
    "agent": ("action", "prompt", "output"),
    "prompt": ("prompt", "output", "model", "instructions"),
}
_KEYS_FOR_MODELS = {key for keys in _KEYS_OF_CALLEE.values() for key in keys}


class TaskBuilder:
    """Builds one workflow's tasks. One with a fault becomes a stand-in, so that the rest can still be checked."""

    def __init__(self, reach: Reach, tasks: Sequence[Fields]) -> None:
        self._reach = reach
        self._makers: dict[str, Callable[[Fields, Keys], Task]] = {
            "basic": self._basic,
            "aggregate": self._aggregate,
            "composite": self._composite,
            "parallel": self._parallel,
            "collection": self._collection,
            "router": self._router,
            "loop": self._loop,
            "wait": self._wait,
            "signal": self._signal,
            "approval": self._approval,
            "fail": self._fail,
        }
        self._taken = {task["id"] for task in all_tasks(tasks) if "id" in task}
        self._counts: Counter[str] = Counter()
        self.fields: dict[str, Fields] = {}
        """What each task was made from, by its id."""
        self.faulty: set[str] = set()

    def build(self, fields: Fields, inherited: Keys) -> Task:
        keys = {"id": self._id(fields), **_common_keys(fields), **_handed_down(fields, inherited)}
        kind = fields.get("type", "basic")
        if "compensate" in fields:
            # What configures the task's own tool is not meant for the one that undoes it.
            handed = inherited if kind == "basic" else _handed_down(fields, inherited)
            keys["compensate"] = self.build(fields["compensate"], handed)
            for inner in all_tasks([fields["compensate"]]):
                if "compensate" in inner:
                    inner.at("compensate").complain("a compensation is never itself compensated. Remove this.")

        try:
            return self._makers[kind](fields, keys)
        except ReportedError:
            self.faulty.add(keys["id"])
            return kinds.AggregateTask(**keys)

    def _id(self, fields: Fields) -> str:
        task_id: str | None = fields.get("id")
        if task_id in self.fields:
            fields.at("id").complain(
                f'the task id "{task_id}" is also used at {self.fields[task_id].node.where}. Rename one.'
            )
            task_id = None
        stem = _stem(fields)
        while task_id is None:
            self._counts[stem] += 1
            made_up = f"{stem}-{self._counts[stem]}"
            task_id = None if made_up in self._taken else made_up
        self.fields[task_id] = fields
        return task_id

    def _child(self, fields: Fields, keys: Keys) -> Task:
        return self.build(fields, {key: keys[key] for key in ("queue", "config", "env")})

    def _basic(self, fields: Fields, keys: Keys) -> Task:
        kind, name, key = _callee(fields)
        for extra in _KEYS_FOR_MODELS.intersection(fields.nodes).difference(_KEYS_OF_CALLEE[kind]):
            hint = ' Did you mean "outputs"?' if extra == "output" else ""
            fields.at(extra).complain(
                f"`{extra}` has no effect on a task that calls {'an' if kind == 'agent' else 'a'} {kind}.{hint}"
            )
        if kind == "tool":
            self._reach.tool(name, fields.at(key))
            keys["with_"] = {} if keys.get("with_") is None else keys["with_"]
            return kinds.ToolTask(**keys, tool=name)
        if kind == "workflow":
            return kinds.WorkflowTask(**keys, workflow=self._reach.workflow(name, fields.at(key)))
        agent = (
            self._reach.agent(name, fields.at(key)) if kind == "agent" else self._reach.prompt_agent(keys["id"], fields)
        )
        return kinds.AgentTask(**keys, agent=agent.id, **_request(fields, agent) | fields.pick(output_schema="output"))

    def _aggregate(self, fields: Fields, keys: Keys) -> Task:
        return kinds.AggregateTask(**keys)

    def _composite(self, fields: Fields, keys: Keys) -> Task:
        return kinds.CompositeTask(**keys, tasks=tuple(self._child(task, keys) for task in fields.need("tasks")))

    def _parallel(self, fields: Fields, keys: Keys) -> Task:
        tasks = tuple(self._child(task, keys) for task in fields.need("tasks"))
        return kinds.ParallelTask(**keys, tasks=tasks, **fields.pick("max_workers", "strategy"))

    def _collection(self, fields: Fields, keys: Keys) -> Task:
        own = fields.pick("filter", "item_var", "index_var", "batch", "max_workers", "strategy")
        if fields.get("mode") == "sequential" and own.setdefault("max_workers", 1) != 1:
            fields.at("max_workers").complain("`mode: sequential` runs one item at a time. Remove `max_workers`.")
        if own.get("item_var", "item") == own.get("index_var", "index"):
            fields.node.complain("`item_var` and `index_var` must differ")
        items = fields.get("items", [])
        if not isinstance(items, list) and not (isinstance(items, str) and "{{" in items):
            fields.at("items").complain(
                '`items` must be a list, or a template that gives one, such as "{{ input.rows }}"'
            )
        return kinds.CollectionTask(**keys, items=items, task=self._child(fields.need("task"), keys), **own)

    def _router(self, fields: Fields, keys: Keys) -> Task:
        if not fields.need("routes") and not fields.at("routes").value:
            fields.at("routes").complain("`routes` needs at least one entry")
        routes = {
            value: route if isinstance(route, str) else self._child(route, keys)
            for value, route in fields["routes"].items()
        }
        return kinds.RouterTask(**keys, condition=fields.get("condition", ""), routes=routes)

    def _loop(self, fields: Fields, keys: Keys) -> Task:
        own = fields.pick("interval", "max_iterations")
        return kinds.LoopTask(**keys, task=self._child(fields.need("task"), keys), until=fields.get("until", ""), **own)

    def _wait(self, fields: Fields, keys: Keys) -> Task:
        if ("duration" in fields.nodes) == ("wait_for" in fields.nodes) and not is_misspelt("duration", fields):
            raise fields.node.refuse(
                "a wait needs either `duration` or `wait_for`. To bound a `wait_for`, give it `timeout`."
            )
        for key in fields.nodes.keys() & {"condition", "on_timeout"} if "duration" in fields else ():
            fields.at(key).complain(f"`{key}` belongs to a wait with `wait_for`")
        return kinds.WaitTask(**keys, **fields.pick("duration", "wait_for", "condition"), **_on_timeout(fields))

    def _signal(self, fields: Fields, keys: Keys) -> Task:
        signal = fields.need("signal")
        return kinds.SignalTask(**keys, name=signal.need("id"), **signal.pick("payload", "run"))

    def _approval(self, fields: Fields, keys: Keys) -> Task:
        own = fields.pick(output_schema="output") | _on_timeout(fields)
        return kinds.ApprovalTask(**keys, prompt=fields.need("prompt"), **own)

    def _fail(self, fields: Fields, keys: Keys) -> Task:
        return kinds.FailTask(**keys, message=fields.get("message", ""))


def all_tasks(tasks: Sequence[Fields]) -> Iterator[Fields]:
    for task in tasks:
        yield task
        inner = (*task.get("tasks", ()), task.get("task"), task.get("compensate"), *task.get("routes", {}).values())
        yield from all_tasks([each for each in inner if isinstance(each, Fields)])


def _stem(fields: Fields) -> str:
    """What a made-up id begins with."""
    used = CALLEE.fullmatch(fields.get("use", ""))
    names = [*fields.pick("tool", "agent", "workflow").values(), used and used[2], fields.get("type")]
    return next((name for name in names if name and name != "basic"), "prompt")


def _common_keys(fields: Fields) -> Keys:
    keys = fields.pick(
        "description",
        "outputs",
        "retry",
        "timeout",
        "final",
        "depends_on",
        "on_error",
        when="if",
        with_="with",
        next="on_success",
    )
    return keys | {"continue_on_error": "on_error" in fields and fields["on_error"] is None, "where": fields.node.where}


def _handed_down(fields: Fields, inherited: Keys) -> Keys:
    return {
        "queue": fields.get("queue", inherited.get("queue")),
        "config": inherited.get("config", {}) | fields.get("config", {}),
        "env": merged_env(inherited.get("env", {}), fields.get("env", {})),
    }


def _callee(fields: Fields) -> tuple[str, str, str]:
    """What a basic task calls: its kind, its id, and the key that names it."""
    given = [key for key in _CALLEES if key in fields.nodes]
    if len(given) > 1:
        raise fields.node.refuse(f"a task calls one thing, but this has `{given[0]}` and `{given[1]}`")
    if given == ["use"] and (used := CALLEE.fullmatch(fields.need("use"))):
        return used[1], used[2], "use"
    if given:
        return given[0], fields.need(given[0]), given[0]
    if "prompt" in fields.nodes:
        return "prompt", "", "prompt"
    if fields.unknown:
        raise ReportedError  # An unknown key was reported, and is the likely cause.
    hint = " For a task that only has `outputs`, add `type: aggregate`." if "outputs" in fields else ""
    raise fields.node.refuse(f"a task needs `tool`, `agent`, `workflow`, `prompt` or a `type`.{hint}")


def _request(fields: Fields, agent: Agent) -> Keys:
    """The prompt and schemas of an agent task."""
    if "prompt" in fields.nodes:
        if "action" in fields.nodes:
            raise fields.at("action").refuse("a task has either `action` or `prompt`. Keep one.")
        return {"prompt": fields.need("prompt")}
    if "action" not in fields.nodes and len(agent.actions) != 1:
        return {"prompt": "{{ input }}"}
    name = fields.need("action") if "action" in fields.nodes else next(iter(agent.actions))
    if name not in agent.actions:
        raise fields.at("action").refuse(f'for agent "{agent.id}", {undefined("action", name, agent.actions)}')
    action = agent.actions[name]
    return {"prompt": action.prompt, "input_schema": action.input_schema, "output_schema": action.output_schema}


def _on_timeout(fields: Fields) -> Keys:
    if "on_timeout" in fields and "timeout" not in fields.nodes:
        fields.at("on_timeout").complain("`on_timeout` needs `timeout`: a wait has none by default")
    return fields.pick("on_timeout")
