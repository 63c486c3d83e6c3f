"""The one place that fills in secrets: on the worker, at the moment of use."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from toolfleet_language.definitions.agents import KEY_VARIABLES, McpServer, Model
from toolfleet_language.definitions.common import Json, Template
from toolfleet_language.definitions.tools import Binding, Tool
from toolfleet_language.environment import Environment
from toolfleet_language.errors import MissingSecretError, SchemaError
from toolfleet_language.schemas import checked
from toolfleet_language.secret_use import NOTHING, Withheld, withheld_from
from toolfleet_language.templates import as_text
from toolfleet_scheduler.planner.node import Node
from toolfleet_scheduler.planner.scope import call_scope, nearest_task, task_layer, task_scope, workflow_layer
from toolfleet_tools.redaction import redact


class Vault:
    """Serves one attempt, and remembers which secrets it has given out."""

    def __init__(
        self, node: Node, secrets: Mapping[str, str], declared: dict[str, Template], input: Json = None
    ) -> None:
        self._node = node
        self._scope = call_scope(node, declared, input)
        self._env = Environment([task_layer(node), (declared, self._scope), workflow_layer(node)], secrets)

    @property
    def used(self) -> tuple[str, ...]:
        return tuple(self._env.used_secrets)

    def redact(self, text: str) -> str:
        return redact(text, self.used)

    def variables(self) -> dict[str, str]:
        return self._env.variables(self._withheld().env)

    def config(self, tool: Tool) -> Json:
        task = nearest_task(self._node)
        withheld = self._withheld().config
        overrides = {key: value for key, value in task.config.items() if key not in withheld} if task else {}
        config = self._render({key: value for key, value in tool.config.items() if key not in overrides})
        if overrides:
            config = {**config, **self._env.render(overrides, task_scope(self._node))}
        try:
            return checked(tool.config_schema, config, fill_defaults=True, secret=True)
        except SchemaError as error:
            raise SchemaError(f'The config of tool "{tool.id}" is invalid: {error}') from None

    def bindings(self, names: Collection[str]) -> dict[str, Binding]:
        """The others are left unrendered and open nothing, but say where other tools could have planted links."""
        return {
            name: replace(binding, config=self._render(binding.config)) if name in names else binding
            for name, binding in (self._node.workflow.bindings.items() if names else ())
        }

    def model(self, model: Model) -> Model:
        key, variable = self._text(model.api_key), KEY_VARIABLES.get(model.provider)
        if key is None and variable is not None:
            try:
                key = as_text(self._env[variable])
            except MissingSecretError as error:
                raise MissingSecretError(f'Model "{model.label}" has no api_key, and {error}') from None
        return replace(model, model=self._text(model.model), api_key=key, api_url=self._text(model.api_url))

    def server(self, server: McpServer) -> McpServer:
        return replace(
            server,
            args=tuple(self._text(argument) for argument in server.args),
            env={name: as_text(self._env[name]) for name in server.env},
            url=self._text(server.url),
            headers={name: self._text(value) for name, value in server.headers.items()},
        )

    def _withheld(self) -> Withheld:
        node = self._node
        is_reconciling = not node.step.task and node.parent.step.kind == "tool"
        if not is_reconciling or (task := nearest_task(node)) is None:
            return NOTHING
        return withheld_from(node.workflow.tools[node.step.target], task, node.workflow)

    def _render(self, template: Template) -> Json:
        return self._env.render(template, self._scope)

    def _text(self, template: Template) -> str | None:
        return None if template is None else as_text(self._render(template))
