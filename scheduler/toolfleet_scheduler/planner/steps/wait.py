"""Waiting for a time or for a signal."""

from msgspec.structs import replace

from toolfleet_language.definitions.tasks import ApprovalTask, WaitTask
from toolfleet_language.templates import holds, render, render_text
from toolfleet_language.values import from_json, parse_duration
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner import endings
from toolfleet_scheduler.planner.behaviour import Behaviour
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import task_scope
from toolfleet_scheduler.records import Blocker, Failure, Mailbox


class Patient(Behaviour):
    """A step that may have `on_timeout`."""

    def time_out(self, node: Node, failure: Failure) -> None:
        task = node.task
        assert isinstance(task, WaitTask | ApprovalTask)
        if task.on_timeout is None:
            self.abort(node, failure)
        else:
            _leave_mailbox(node)
            node.update(jump=task.on_timeout)
            endings.end(node, "failed", failure)


class WaitStep(Patient):
    def begin(self, node: Node) -> None:
        task, scope = node.task_as(WaitTask), task_scope(node)
        if task.wait_for is not None:
            node.wait(Blocker("signal", render_text(task.wait_for, scope)))
            self._look(node)
        else:
            due = node.draft.now + parse_duration(render(task.duration, scope))
            node.wait(Blocker("timer", until=due))
            node.set_timer("elapsed", due)

    def handle(self, node: Node, kind: str, detail: str) -> None:
        if kind == "elapsed":
            self.succeed(node, "null")
        else:
            self._look(node)

    def stop(self, node: Node) -> None:
        _leave_mailbox(node)
        super().stop(node)

    def _look(self, node: Node) -> None:
        draft, (run, path), name = node.draft, node.ref, _signal_name(node)
        if name is None:
            return
        condition = node.task_as(WaitTask).condition
        mailbox = draft.load(cells.mailbox(run, name), Mailbox) or Mailbox()
        others = tuple(waiter for waiter in mailbox.waiters if waiter != path)
        for number in mailbox.kept:
            payload = draft.peek(cells.signal(run, f"{name}#{number}")) or "null"
            # Taken first: a signal on which the condition cannot be worked out fails this wait, and not its retry too.
            rest = tuple(kept for kept in mailbox.kept if kept != number)
            draft.save(cells.mailbox(run, name), replace(mailbox, kept=rest, waiters=others))
            if condition is None or _accepts(node, condition, payload):
                self.succeed(node, payload)
                return
        waiters = mailbox.waiters if path in mailbox.waiters else (*others, path)
        draft.save(cells.mailbox(run, name), replace(mailbox, waiters=waiters))


def _accepts(node: Node, condition: str, payload: str) -> bool:
    return holds(condition, task_scope(node, signal=lambda: {"payload": from_json(payload)}))


def _signal_name(node: Node) -> str | None:
    blocker = node.step.blocker
    return blocker.detail if blocker is not None and blocker.kind == "signal" else None


def _leave_mailbox(node: Node) -> None:
    if (name := _signal_name(node)) is not None:
        cell = cells.mailbox(node.ref.run, name)
        mailbox = node.draft.load(cell, Mailbox) or Mailbox()
        node.draft.save(cell, replace(mailbox, waiters=tuple(p for p in mailbox.waiters if p != node.ref.path)))
