"""A question to a person. `planner.answers` takes the reply."""

from toolfleet_language.definitions.tasks import ApprovalTask
from toolfleet_language.templates import render_text
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import task_scope
from toolfleet_scheduler.planner.steps.wait import Patient
from toolfleet_scheduler.records import Blocker


class ApprovalStep(Patient):
    def begin(self, node: Node) -> None:
        task = node.task_as(ApprovalTask)
        until = node.draft.now + task.timeout if task.timeout else None
        node.wait(Blocker("approval", render_text(task.prompt, task_scope(node)), until))
