"""Whether a bundle's profile binds what a real run would need."""

from msgspec.structs import replace

from toolfleet_language.definitions.bundle import Bundle, Workflow
from toolfleet_language.definitions.testing import Mode
from toolfleet_language.definitions.tools import Tool
from toolfleet_language.errors import DefinitionError, Problem
from toolfleet_language.runnable import check_runnable


def check_profile(bundle: Bundle, *, fleet: bool) -> None:
    """A project that is only ever mocked is valid: it needs no model, and a mocked tool needs no real resource."""
    bundle = replace(bundle, workflows={name: _less_mocked(each) for name, each in bundle.workflows.items()})
    problems: list[Problem] = []
    for workflow in bundle.workflows:
        try:
            check_runnable(bundle, workflow, Mode(), fleet=fleet)
        except DefinitionError as error:
            problems += [problem for problem in error.problems if "needs the resource" in problem.message]
    if problems:
        raise DefinitionError(list(dict.fromkeys(problems)))


def _less_mocked(workflow: Workflow) -> Workflow:
    mock_only = {name for name, binding in workflow.bindings.items() if binding.mock_only}
    mocked = {name for each in workflow.scenarios.values() for name, mock in each.tools.items() if mock != "real"}

    def eased(tool: Tool) -> Tool:
        if tool.mock is None and tool.id not in mocked:
            return tool
        return replace(tool, resources=tuple(name for name in tool.resources if name not in mock_only))

    return replace(workflow, tools={name: eased(tool) for name, tool in workflow.tools.items()})
