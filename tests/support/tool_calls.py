"""Calling a tool as a worker does, with no scheduler: prepare it, then run it in a sandbox."""

from dataclasses import dataclass, field

from tests.support.sandboxes import call, output_of
from toolfleet_language.definitions.tools import Binding, Code, Tool
from toolfleet_language.schemas import checked
from toolfleet_tools.preparation import PreparationOptions, Prepared, prepare
from toolfleet_tools.sandbox.contract import Result, Sandbox


def python_tool(source: str, requirements: tuple[str, ...] = (), lock: str = "", **keys) -> Tool:
    return Tool("tool", Code("python", "tool.py", {"tool.py": source}, requirements=requirements, lock=lock), **keys)


@dataclass
class Caller:
    sandbox: Sandbox
    options: PreparationOptions
    bindings: dict[str, Binding] = field(default_factory=dict)
    progress: list[str] = field(default_factory=list)

    def prepare(self, tool: Tool, run_id: str = "run") -> Prepared:
        return prepare(
            tool,
            sandbox=self.sandbox,
            options=self.options,
            bindings=self.bindings,
            run_id=run_id,
            on_progress=self.progress.append,
        )

    def result(self, tool: Tool, input: object = None, run_id: str = "run", **request) -> Result:
        prepared = self.prepare(tool, run_id)
        input = checked(tool.input_schema, input, fill_defaults=True)
        config = checked(tool.config_schema, tool.config, fill_defaults=True)
        return call(self.sandbox, tool.code, input, config=config, run_id=run_id, **vars(prepared), **request)

    def output(self, tool: Tool, input: object = None, **request):
        return checked(tool.output_schema, output_of(self.result(tool, input, **request)))
