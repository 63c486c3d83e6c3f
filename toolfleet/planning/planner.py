"""Having the project's default model write a workflow, until the validator accepts it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from toolfleet.building import Progress, preparing, quietly
from toolfleet.planning import prompts
from toolfleet.settings import Settings
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import DefinitionError, InvalidError
from toolfleet_language.project import ClassFiles, load_agents, load_plan, load_project, load_tools

RunBundle: TypeAlias = Callable[[Bundle, str, Json], Json]
"""Runs a workflow of a bundle on an input, for real, and gives its output or raises."""

MOST_REPAIRS = 3
_FENCED = re.compile(r"^(`{3,})[\w-]*[ \t]*\n(.*?)^\1[ \t]*$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Plan:
    """A workflow that a model wrote. It is valid, and has not run."""

    text: str
    """The workflow file."""
    bundle: Bundle = field(repr=False)
    workflow: str
    """Its id in `bundle`."""

    def __str__(self) -> str:
        return self.text


class PlanError(InvalidError):
    """The model wrote no valid workflow."""

    def __init__(self, text: str, problems: str) -> None:
        tries = MOST_REPAIRS + 1
        super().__init__(f"The model wrote no valid workflow in {tries} tries. Its last was:\n\n{text}\n{problems}")
        self.text = text


def generate(
    run_bundle: RunBundle,
    text: str,
    project: Path,
    settings: Settings,
    class_files: ClassFiles = (),
    profile: str | None = None,
    on_progress: Progress = quietly,
) -> Plan:
    """In local mode, call `Session.remember_project` in `run_bundle`, so that the worker finds the project's `.env`."""
    if not text.strip():
        raise InvalidError("Say what the workflow should do.")
    options: dict[str, Any] = {"profile": profile, "limits": settings.limits, "class_files": class_files}
    with preparing(project, settings, on_progress) as preparer:
        load = partial(load_plan, project, preparer=preparer, **options)
        existing = load_project(project, preparer, **options)
        if not existing.default_model:
            raise InvalidError(
                f'Project "{existing.project}" has no default model to write a plan. Add one, as in'
                " `models: [{provider: openai, model: gpt-4o, default: true}]`."
            )
        instructions = prompts.instructions(
            load_tools(project, preparer, **options).values(),
            load_agents(project, preparer, **options).values(),
            existing.workflows.values(),
        )
        writer = _plan(Path(__file__).with_name("workflow.yaml").read_text(encoding="utf-8"), load)
        request = text
        for repairs in range(MOST_REPAIRS + 1):
            on_progress(f"Repairing the plan ({repairs} of {MOST_REPAIRS})." if repairs else "Writing a plan.")
            reply = run_bundle(writer.bundle, writer.workflow, {"instructions": instructions, "request": request})
            written = _file_in(reply)
            try:
                return _plan(written, load)
            except DefinitionError as error:
                problems = str(error)
                request = prompts.repair_request(text, written, problems)
    raise PlanError(written, problems)


def _plan(text: str, load: Callable[[str], Bundle]) -> Plan:
    bundle = load(text)
    return Plan(text, bundle, next(iter(bundle.workflows)))


def _file_in(reply: str) -> str:
    """Models fence a file and talk around it, whatever they are told."""
    reply = reply.replace("\r\n", "\n")
    blocks = [block for _, block in _FENCED.findall(reply)]
    return max(blocks, key=len, default=reply).strip() + "\n"
