"""The words that tell a model how to use its tools."""

from collections.abc import Callable, Sequence
from textwrap import indent

from toolfleet_language.definitions.common import Json
from toolfleet_language.values import to_json
from toolfleet_scheduler.conversation import ToolSpec
from toolfleet_scheduler.toolbox.flags import synopsis, write_command
from toolfleet_scheduler.toolbox.schemas import Field
from toolfleet_scheduler.toolbox.signature import Signature

BASH = "bash"
COMMAND = "command"

_BASH_RULES = "One command per call. No other commands, pipes, redirects or variables. Quote values that have spaces."


def json_spec(tool: Signature) -> ToolSpec:
    return ToolSpec(tool.name, "\n\n".join(_sections(tool, to_json)), tool.schema)


def bash_spec(tools: Sequence[Signature]) -> ToolSpec:
    sample = write_command(tools[0], tools[0].sample())
    line = {"type": "string", "description": f"A command line, such as: {sample}"}
    schema = {"type": "object", "properties": {COMMAND: line}, "required": [COMMAND]}
    return ToolSpec(BASH, "\n\n".join(["Runs one of these commands:", *map(_manual, tools), _BASH_RULES]), schema)


def _manual(tool: Signature) -> str:
    sections = _sections(tool, lambda arguments: write_command(tool, arguments))
    flags = [f"--{field.name}: {note}" for field in tool.fields.values() if (note := _note(field))]
    shapes = {key: tool.schema[key] for key in ("$defs", "definitions") if key in tool.schema}
    body = [*sections[:1], *flags, *([f"Schemas referred to: {to_json(shapes)}"] if shapes else []), *sections[1:]]
    return "\n".join([synopsis(tool), *(indent(part, "  ") for part in body)])


def _note(field: Field) -> str:
    if "object" in (*field.types, *field.item_types):
        return to_json(field.shape)
    return field.description


def _sections(tool: Signature, spell: Callable[[Json], str]) -> list[str]:
    def spelt(examples: list[Json]) -> list[str]:
        # An author may write an example as a sentence.
        return [example if isinstance(example, str) else spell(example) for example in examples]

    lists = {
        "Rules": list(tool.offer.usage.rules) if tool.offer.usage else [],
        "Examples": spelt(tool.examples()),
        "Wrong, do not do this": spelt(tool.counter_examples()),
    }
    sections = ["\n".join([f"{title}:", *(f"- {item}" for item in items)]) for title, items in lists.items() if items]
    description = tool.offer.description.strip()
    return [description, *sections] if description else sections
