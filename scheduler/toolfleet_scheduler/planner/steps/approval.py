"""A question to a person. `planner.answers` takes the reply."""

from toolfleet_language.definitions.tasks import ApprovalTask
from toolfleet_language.templates import render_text
from toolfleet_scheduler.planner.node import Node, fingerprint
from toolfleet_scheduler.planner.scope import task_scope
from toolfleet_scheduler.planner.steps.wait import Patient
from toolfleet_scheduler.records import Asked, Blocker


class ApprovalStep(Patient):
    def result_holds(self, node: Node) -> bool:
        """An approval is of what the person was shown."""
        return node.step.state == Asked(fingerprint(_prompt(node)))

    def begin(self, node: Node) -> None:
        prompt, timeout = _prompt(node), node.task_as(ApprovalTask).timeout
        node.update(state=Asked(fingerprint(prompt)), performed=False, reused=None, answer=None, sealed=False)
        node.wait(Blocker("approval", prompt, node.draft.now + timeout if timeout else None))


def _prompt(node: Node) -> str:
    return render_text(node.task_as(ApprovalTask).prompt, task_scope(node))
