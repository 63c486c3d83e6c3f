"""One tool call: approval, idempotency, limits, attempts and doubt."""

from toolfleet_language.definitions.common import Json
from toolfleet_language.definitions.tools import Mock, Tool
from toolfleet_language.errors import InvalidError, SchemaError
from toolfleet_language.schemas import checked
from toolfleet_language.templates import Scope, holds
from toolfleet_language.values import as_text, digest, shown, to_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import idempotency, outputs
from toolfleet_scheduler.planner.attempts import Attempted, apply_policy
from toolfleet_scheduler.planner.behaviour import given_input
from toolfleet_scheduler.planner.callees import Callee, callee_of
from toolfleet_scheduler.planner.children import start_step
from toolfleet_scheduler.planner.node import Node, within_limit
from toolfleet_scheduler.planner.scope import call_scope
from toolfleet_scheduler.records import CANCELLED, Blocker, CallState, Failure, Gate, Outcome, Reuse, Step


class ToolStep(Attempted):
    def begin(self, node: Node) -> None:
        callee = callee_of(node)
        tool = callee.tool
        try:
            input = checked(tool.input_schema, given_input(node), fill_defaults=True)
        except SchemaError as error:
            raise SchemaError(f'The input of tool "{tool.id}" is invalid: {error}') from None
        if node.step.state is not None and digest(node.input) != digest(input):
            node.update(redone=node.step.redone + 1)  # With another input it is another call, and needs another key.
        node.set_input(input)
        apply_policy(node, tool.policy, sandboxed=callee.needs_sandbox, setter=node)
        scope = call_scope(node, tool.env, input)
        state = _call_state(node, callee, input, scope)
        node.update(state=state, gates=_gates(node, callee, state, scope))
        if callee.asks_a_person:
            node.wait(Blocker("question", as_text(input.get("question", input))))
        elif tool.approval is not None and holds(tool.approval, scope):
            node.wait(Blocker("approval", f'Call "{tool.id}" with {shown(input, 2000)}?'))
        else:
            self.admit(node)

    def granted(self, node: Node) -> None:
        step, name = node.step, node.state_as(CallState).record
        found = idempotency.find(node, name) if name and step.gates[step.held - 1].purpose == "key" else None
        if name is None or found is None:
            super().granted(node)
        elif (suffix := idempotency.new_suffix(node, found)) is not None:
            node.update_state(key=node.state_as(CallState).key + suffix)
            super().granted(node)
        else:
            assert found.owner is not None
            node.update_state(recorded_at=found.at)
            reuse = Reuse(*found.owner, input_differed=found.input_digest != digest(node.input))
            self._reuse(node, reuse, name)

    def _reuse(self, node: Node, reuse: Reuse, name: str) -> None:
        if reuse.input_differed and callee_of(node).tool.on_conflict == "error":
            key = node.state_as(CallState).key
            message = f'Run "{reuse.run}" used the idempotency key "{key}" with another input (on_conflict: error).'
            self.fail(node, node.failure("conflict", message))
        else:
            node.update(reused=reuse)
            super().succeed(node, node.draft.peek(cells.key_output(name)) or "null")

    def settle(self, node: Node, outcome: Outcome) -> None:
        tool, verdict, failure = callee_of(node).tool, outcome.verdict, outcome.failure
        if failure is None:
            if outcome.state is not None:
                node.draft.write(cells.tool_state(node.ref.run, tool.id), outcome.state)
            self.succeed(node, outcome.output)
        elif tool.on_doubt != "retry" and _leaves_doubt(node, tool, outcome):
            node.update_state(doubt=failure, doubt_is_free=verdict == "lost")
            self._doubt(node, tool, failure)
        elif verdict in ("permanent", "invalid"):
            self.fail(node, failure)
        else:
            self.retry_or_fail(node, failure, free=verdict == "lost", not_before=outcome.retry_after)

    def succeed(self, node: Node, result: str) -> None:
        if name := node.state_as(CallState).record:
            idempotency.record(node, callee_of(node).tool, name, result)
        super().succeed(node, result)

    def accept_output(self, node: Node, output: Json) -> str:
        """Check an output that did not come from the tool."""
        tool = callee_of(node).tool
        try:
            checked(tool.output_schema, output)
        except SchemaError as error:
            raise SchemaError(f'That is not an output of tool "{tool.id}": {error}') from None
        return within_limit(node.draft, to_json(output), "The output")

    def _doubt(self, node: Node, tool: Tool, failure: Failure) -> None:
        if tool.reconcile is None:
            _hold(node, failure.message)
        else:
            step = Step("tool", target=tool.reconcile, shielded=True)
            child = start_step(node, f"reconcile-{node.step.tries}", step)
            child.set_input(node.input)

    def child_ended(self, node: Node, child: Node) -> None:
        """The tool that reconciles has answered."""
        state = node.state_as(CallState)
        doubt, answer = state.doubt or CANCELLED, outputs.value_of(node.draft, child.ref)
        done = answer.get("done") if isinstance(answer, dict) else None
        if done is False:
            self.retry_or_fail(node, doubt, free=state.doubt_is_free)
            return
        unclear = f"it returned {shown(answer)}, and `done` must be true or false."
        problem = child.step.error.message if child.step.error else unclear
        if done is True:
            try:
                result = self.accept_output(node, answer.get("output"))
            except InvalidError as error:
                problem = str(error)
            else:
                self.succeed(node, result)
                return
        _hold(node, f'{doubt.message} Tool "{child.step.target}" could not settle it: {problem}')


def _hold(node: Node, reason: str) -> None:
    node.update(status="in_doubt", blocker=Blocker("doubt", reason))


def _leaves_doubt(node: Node, tool: Tool, outcome: Outcome) -> bool:
    if outcome.verdict == "raised":
        task = node.task
        return tool.idempotency_key is not None and not tool.sets_retry and (task is None or task.retry is None)
    return outcome.verdict in ("invalid", "interrupted", "lost")


def _call_state(node: Node, callee: Callee, input: Json, scope: Scope) -> CallState:
    tool, parent = callee.tool, node.parent.step.state
    mock_index = _mock_index(node, callee.mock, input)
    if node.step.shielded and isinstance(parent, CallState):
        return CallState(parent.key, mock_index=mock_index)
    if tool.idempotency_key is None:
        return CallState(node.identity, mock_index=mock_index)
    key = idempotency.render_key(tool.idempotency_key, scope, f'The idempotency_key of tool "{tool.id}",')
    return CallState(key, node.shared_name("key", tool.id, key), mock_index)


def _mock_index(node: Node, mock: Mock | None, input: Json) -> int:
    if mock is None or mock.kind not in ("sequence", "recorded"):
        return 0
    name = f"{node.step.target}#{digest(input) if mock.kind == 'recorded' else ''}"
    return node.draft.count(cells.counter(node.ref.run, name))


def _gates(node: Node, callee: Callee, state: CallState, scope: Scope) -> tuple[Gate, ...]:
    tool, needed = callee.tool, []

    def limited(purpose: str, template: Json) -> tuple[str, str]:
        key = "" if template is None else idempotency.render_key(template, scope, f'The {purpose} key of "{tool.id}",')
        return node.shared_name(purpose, tool.id, key), f'tool "{tool.id}"' + (f' for "{key}"' if key else "")

    if state.record is not None:
        needed.append(Gate("key", state.record, state.key))
    if callee.keeps_state:
        needed.append(Gate("state", node.shared_name("state", node.ref.run, tool.id), f'tool "{tool.id}"'))
    if slots := tool.concurrency:
        needed.append(Gate("slot", *limited("concurrency", slots.key), slots.limit))
    if rate := tool.rate_limit:
        needed.append(Gate("rate", *limited("rate_limit", rate.key), rate.calls, rate.per))
    return tuple(needed)
