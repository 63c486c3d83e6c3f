"""What a finished run was told by tools, models and people, as a scenario and a test."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from msgspec import UNSET
from msgspec.structs import replace

from toolfleet.testing.cases import Case
from toolfleet.testing.results import RunResult, read_result
from toolfleet.testing.steps import ALL, Step
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.definitions.testing import (
    Expectation,
    Scenario,
    ScriptedCall,
    ScriptedTurn,
    Test,
    TestApproval,
    TestSignal,
)
from toolfleet_language.definitions.tools import Mock, RecordedCall
from toolfleet_language.errors import InvalidError
from toolfleet_language.values import from_json
from toolfleet_scheduler import cells, reports
from toolfleet_scheduler.conversation import Reply
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.planner.callees import setup_of
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.records import Mailbox, Ref
from toolfleet_scheduler.toolbox import Invocation, Toolbox

_NEVER_ASKED = (ScriptedTurn(prompt="(The recorded run did not ask this agent.)"),)
_TOOL_FAILED = re.compile(r'(?:Tool|The mock of) "[^"]+" failed: ')
_CHILD_FAILED = re.compile(r'(?:Child run "[^"]+" failed: )*')
_PLACE = re.compile(r" \([^()]+:\d+\)$")
_SIDE_BY_SIDE = ("parallel", "collection", "agent")


@dataclass(frozen=True)
class Recording:
    run: str
    bundle: Bundle
    """The definition that the run had."""
    workflow: str
    scenario: Scenario
    test: Test
    notes: tuple[str, ...] = ()

    def as_case(self) -> Case:
        scenarios = {self.test.id: self.scenario}
        workflows = {name: replace(each, scenarios=scenarios) for name, each in self.bundle.workflows.items()}
        return Case(replace(self.bundle, workflows=workflows), self.workflow, self.test)


def record(operations: Operations, run: str, name: str) -> Recording:
    """`name` is the id of both the scenario and the test."""
    view, store = operations.run(run), operations.store
    if view.status not in ("succeeded", "failed"):
        state = "was cancelled" if view.status == "cancelled" else "has not ended"
        raise InvalidError(f'Run "{run}" {state}. Only a run that succeeded or failed can be exported.')
    if view.forked_from is not None:
        raise InvalidError(f'Run "{run}" is a fork, and lacks the calls that it took from "{view.forked_from}".')
    bundle, result = store.bundles.get(store.view().spec(run).bundle).bundle, read_result(operations, run)
    runs = list(dict.fromkeys([run, *(step.ref.run for step in result.steps)]))
    signals = tuple(signal for each in runs for signal in _signals(operations, each))
    test = Test(
        name, name, None, result.input, signals, _approvals(operations, runs, result), _expectation(run, result)
    )
    # All that the run did not use is mocked too, so that a replay stays offline however the workflow changes.
    workflows = Case(bundle, view.workflow, test).workflows
    unused = Scenario(
        {tool: Mock("recorded") for workflow in workflows for tool in workflow.tools},
        {agent: _NEVER_ASKED for workflow in workflows for agent in workflow.agents},
    )
    scenario = Scenario(unused.tools | _mocks(result), unused.agents | _scripts(operations, result))
    return Recording(run, bundle, view.workflow, scenario, test)


def _calls(result: RunResult) -> Iterator[Step]:
    """The steps that a replay will ask a mock for."""
    known = {step.ref for step in result.steps}
    for step in (step for step in result.steps if step.view.kind == "tool"):
        view = step.view
        if view.reused is not None:
            # A replay has no earlier run, so the first step to reuse one's result must make the call.
            if (source := Ref(view.reused.run, view.reused.path)) not in known:
                known.add(source)
                yield step
        elif view.attempts or (view.started_at and (view.status == "cancelled" or _is_question(step))):
            yield step


def _is_question(step: Step) -> bool:
    """A person answered in place of code."""
    tool = step.workflow.tools.get(step.view.target) if step.view.kind == "tool" else None
    return tool is not None and tool.code is None


def _mocks(result: RunResult) -> dict[str, Mock]:
    # An MCP server's tool is offered only if it has a mock, even if its call was rejected.
    calls: dict[str, list[RecordedCall]] = {step.view.target: [] for step in result.steps if step.view.kind == "tool"}
    for step in _calls(result):
        detail, error = result.steps[step], step.view.error
        # The call itself can have succeeded, and its task's `outputs` failed.
        if error is None or (detail.attempts and detail.attempts[-1].verdict == "succeeded"):
            calls[step.view.target].append(RecordedCall(detail.input, detail.result))
        else:
            calls[step.view.target].append(RecordedCall(detail.input, error=_without(_TOOL_FAILED, error.message)))
    return {tool: Mock("recorded", calls=tuple(made)) for tool, made in calls.items()}


def _scripts(operations: Operations, result: RunResult) -> dict[str, tuple[ScriptedTurn, ...]]:
    scripts: defaultdict[str, tuple[ScriptedTurn, ...]] = defaultdict(tuple)
    draft, refs = operations.store.view(), {step.path: step.ref for step in result.steps}
    for transcript in result.transcripts:
        toolbox = Toolbox(setup_of(Node(draft, refs[transcript.path])).offers)
        # What the agent recalled from its memory names no model.
        replies = [entry for entry in transcript.entries if isinstance(entry, Reply) and entry.model]
        turns = list(_turns(replies, toolbox))
        if not turns or turns[-1].tool_calls:  # Or else the next conversation would be taken for the rest of it.
            turns.append(ScriptedTurn())
        opens = [True, *(not turn.tool_calls for turn in turns[:-1])]
        scripts[transcript.agent] += tuple(
            replace(turn, prompt=transcript.prompt) if is_first else turn
            for turn, is_first in zip(turns, opens, strict=True)
        )
    return scripts


def _turns(replies: Iterable[Reply], toolbox: Toolbox) -> Iterator[ScriptedTurn]:
    """Calls that were refused unread had no effect, and are left out."""
    for reply in replies:
        resolved = map(toolbox.resolve, reply.calls if reply.finish == "stop" else ())
        calls = tuple(ScriptedCall(call.id, call.input) for call in resolved if isinstance(call, Invocation))
        if calls or not reply.calls:
            yield ScriptedTurn(calls, reply.text)


def _signals(operations: Operations, run: str) -> Iterator[TestSignal]:
    """Those that came from outside and were taken."""
    draft, sent = operations.store.view(), Counter[str]()
    events = (each for each in reports.events(operations.store, run, 0, ALL) if each.type in ("signal", "action"))
    for event, following in pairwise(events):
        if event.type == "signal" and (name := event.name) is not None:
            sent[name] += 1
            mailbox = draft.load(cells.mailbox(run, name), Mailbox) or Mailbox()
            if following.verb == f"signal {name}" and sent[name] not in mailbox.kept:
                yield TestSignal(name, from_json(draft.peek(cells.signal(run, f"{name}#{sent[name]}")) or "null"))


def _approvals(operations: Operations, runs: Iterable[str], result: RunResult) -> dict[str, tuple[TestApproval, ...]]:
    verbs = {
        (run, action.path or ""): action.verb
        for run in runs
        for action in operations.show(run, 0).actions
        if action.verb in ("approve", "reject")
    }
    approvals: defaultdict[str, tuple[TestApproval, ...]] = defaultdict(tuple)
    for step, detail in result.steps.items():
        if step.ref in verbs and not _is_question(step):
            output = detail.result if step.view.kind == "approval" else None
            approvals[step.view.target or step.view.task] += (TestApproval(verbs[step.ref] == "approve", output),)
    return dict(approvals)


def _expectation(run: str, result: RunResult) -> Expectation:
    calls, error = list(_calls(result)), result.error
    # Which calls get made before the rest are cancelled, and so which fails first, is a matter of chance.
    raced = {step.view.target for step in result.steps if step.view.kind == "tool" and step.view.status == "cancelled"}
    in_turn = {step for step in calls if _is_in_turn(step, run) and step.view.target not in raced}
    order = tuple(step.view.target for step in dict.fromkeys(result.timeline) if step in in_turn)
    return Expectation(
        status=result.status,
        output=UNSET if error else result.output,
        error=None if error is None or raced else "Rejected" if error.kind == "rejected" else _lasting(error.message),
        calls=dict(Counter(step.view.target for step in calls if step.view.target not in raced)),
        order=order if len(order) > 1 else (),
    )


def _is_in_turn(step: Step, run: str) -> bool:
    """Whether its place among the run's calls is always the same."""
    line = [step, *step.ancestors()]
    return line[-1].ref.run == run and not any(each.view.kind in _SIDE_BY_SIDE for each in line)


def _lasting(message: str) -> str:
    """Without run ids and line numbers, which change."""
    return _PLACE.sub("", _without(_TOOL_FAILED, _without(_CHILD_FAILED, message)))


def _without(prefix: re.Pattern[str], text: str) -> str:
    found = prefix.match(text)
    return text[found.end() :] if found else text
