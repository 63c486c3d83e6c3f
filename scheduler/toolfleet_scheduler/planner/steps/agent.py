"""The agent loop: a turn, its tool calls side by side, and the next turn, until there is an answer."""

from toolfleet_language.errors import InvalidError
from toolfleet_language.schemas import checked
from toolfleet_scheduler import cells
from toolfleet_scheduler.codec import decode, encode
from toolfleet_scheduler.conversation import Call, CallResult, Prompt, Reply, Results
from toolfleet_scheduler.planner import budgets, endings, gates, outputs
from toolfleet_scheduler.planner.agents import briefing, memory, scripts, transcript
from toolfleet_scheduler.planner.behaviour import Behaviour
from toolfleet_scheduler.planner.callees import Setup, agent_of, setup_of
from toolfleet_scheduler.planner.children import start_step
from toolfleet_scheduler.planner.node import Node, check_depth
from toolfleet_scheduler.planner.steps.turn import add_spend
from toolfleet_scheduler.records import Failure, Step, Talk, TurnState
from toolfleet_scheduler.toolbox import Invocation, Refusal, Toolbox, read_answer, shorten

MOST_REPAIRS = 2


class AgentStep(Behaviour):
    def begin(self, node: Node) -> None:
        agent, talk = agent_of(node), node.step.state
        check_depth(node.draft, node.depth)
        briefing.take_input(node)
        budgets.open_ledger(node, agent.budget)
        asked = briefing.what_is_asked(node)
        if isinstance(talk, Talk) and talk.entries and talk.digest == asked:
            node.update_state(limit=talk.answered + agent.max_iterations, model=0, repairs=0)
        else:
            # A conversation about something else starts afresh, and keeps none of the old one's calls.
            redone = node.step.redone + (isinstance(talk, Talk) and talk.digest != asked)
            node.update(state=Talk(agent.max_iterations, digest=asked), redone=redone)
        memory.queue_for(node)
        if not gates.await_next(node):
            self.admitted(node)

    def admitted(self, node: Node) -> None:
        talk = node.state_as(Talk)
        if talk.calling:
            self._call_tools(node)
        elif talk.entries:
            self._ask_model(node)
        else:
            for server in briefing.servers_to_list(node):
                start_step(node, briefing.listing_segment(server), Step("listing", target=server.id))
            self._after_listings(node)

    def child_ended(self, node: Node, child: Node) -> None:
        step = child.step
        if step.spend is not None:
            add_spend(node, step.spend)
        if step.kind == "listing":
            self._after_listings(node)
        elif step.kind != "turn":
            self._after_calls(node)
        elif step.error is None:
            self._after_reply(node, decode(outputs.text_of(node.draft, child.ref), Reply))
        else:
            self._fall_back(node, step.error)

    def _after_listings(self, node: Node) -> None:
        if node.step.open:
            return
        listings = [node.child(briefing.listing_segment(server)) for server in briefing.servers_to_list(node)]
        if failure := next((listing.step.error for listing in listings if listing.step.error), None):
            self.fail(node, failure)
        else:
            briefing.open_conversation(node)
            self._ask_model(node)

    def _ask_model(self, node: Node) -> None:
        talk, agent, scripted = node.state_as(Talk), agent_of(node), node.spec.mode.mock
        reply = scripts.next_reply(node) if scripted else None
        model = "scripted" if scripted else agent.models[talk.model].model
        state = TurnState(talk.model, talk.entries, transcript.input_bound(node), talk.choice, scripted)
        node.update_state(turns=talk.turns + 1)
        turn = start_step(node, f"turn-{talk.turns + 1}", Step("turn", target=model, state=state))
        if reply is not None:
            node.draft.write(cells.input(turn.ref), encode(reply))

    def _fall_back(self, node: Node, failure: Failure) -> None:
        talk = node.state_as(Talk)
        if talk.model + 1 < len(agent_of(node).models) and failure.kind not in ("budget", "cancelled"):
            node.update_state(model=talk.model + 1, bound=talk.size)
            self._ask_model(node)
        else:
            self.fail(node, failure)

    def _after_reply(self, node: Node, reply: Reply) -> None:
        transcript.count_reply(node, reply)
        if not reply.calls:
            self._answer(node, reply)
            return
        node.update_state(calling=True)
        if not self._is_out_of_turns(node):
            self._call_tools(node)

    def _is_out_of_turns(self, node: Node) -> bool:
        talk = node.state_as(Talk)
        if talk.answered < talk.limit:
            return False
        message = f'Agent "{node.step.target}" had no answer after {talk.limit} turns. Raise max_iterations for more.'
        self.fail(node, node.failure("max_iterations", message))
        return True

    def _call_tools(self, node: Node) -> None:
        setup, wanted = setup_of(node), agent_of(node).tool_choice
        for segment, call in _calls(node, setup):
            if isinstance(call, Invocation):
                target = setup.targets[call.id]
                child = start_step(node, segment, Step(target.kind, target=target.id))
                child.set_input({**call.input, **target.fixed} if target.fixed else call.input)
                if wanted in ("required", call.id):
                    node.update_state(choice="auto")
        self._after_calls(node)

    def _after_calls(self, node: Node) -> None:
        if node.step.open:
            return
        if node.step.stopping is not None:
            self.fail(node, node.step.stopping)
            return
        calls = _calls(node, setup_of(node))
        refs = [node.ref.child(segment) for segment, call in calls if isinstance(call, Invocation)]
        node.draft.peek_all(cell(ref) for ref in refs for cell in (cells.step, cells.output))
        transcript.append(node, Results(tuple(_result(node.child(segment), call) for segment, call in calls)))
        node.update_state(calling=False)
        self._ask_model(node)

    def _answer(self, node: Node, reply: Reply) -> None:
        talk, schema = node.state_as(Talk), setup_of(node).output_schema
        if talk.choice not in ("auto", "none"):
            self._repair(node, "tool_choice", f"You must first call {_forced(node)}.")
        elif reply.finish != "stop":
            transcript.append(node, Prompt("Your reply was cut off. Give it again, more briefly."))
            why = "was cut off. Raise `params: {max_tokens}`" if reply.finish == "length" else "was filtered out"
            self.fail(node, node.failure("model", f"The model's answer {why}."))
        else:
            try:
                answer = {"response": reply.text} if schema is None else checked(schema, read_answer(reply.text))
            except InvalidError as error:
                self._repair(node, "schema", f"Your answer cannot be used: {error}\nReply with only the JSON.")
                return
            memory.remember(node, reply)
            endings.succeed_with(node, answer)

    def _repair(self, node: Node, kind: str, complaint: str) -> None:
        repairs = node.state_as(Talk).repairs
        transcript.append(node, Prompt(complaint))
        if repairs >= MOST_REPAIRS:
            self.fail(node, node.failure(kind, f"The model was told {repairs} times, to no avail: {complaint}"))
        elif not self._is_out_of_turns(node):
            node.update_state(repairs=repairs + 1)
            self._ask_model(node)


def _forced(node: Node) -> str:
    wanted = agent_of(node).tool_choice
    return "one of your tools" if wanted == "required" else f'the tool "{wanted}"'


def _calls(node: Node, setup: Setup) -> list[tuple[str, Invocation | Refusal]]:
    """The last reply's calls, each with its step's segment. Providers' ids are no use for that: they can repeat."""
    talk, toolbox, reply = node.state_as(Talk), Toolbox(setup.offers), transcript.last_reply(node)

    def resolve(call: Call) -> Invocation | Refusal:
        if reply.finish != "stop":
            return Refusal("Your reply was cut off, so none of its calls was run.")
        return Refusal("No tool may be called. Answer in text.") if talk.choice == "none" else toolbox.resolve(call)

    return [(f"call-{talk.turns}-{number}", resolve(call)) for number, call in enumerate(reply.calls, 1)]


def _result(child: Node, call: Invocation | Refusal) -> CallResult:
    if isinstance(call, Refusal):
        return CallResult(call.message, failed=True)
    if (error := child.step.error) is not None:
        return CallResult(shorten(error.message), failed=True)
    return CallResult(shorten(outputs.text_of(child.draft, child.ref)))
