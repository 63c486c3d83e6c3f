"""Workflows, and the bundle that holds a project's."""

from typing import Literal

from toolfleet_language.definitions.agents import Agent, Model
from toolfleet_language.definitions.common import Budget, Concurrency, Expression, Json, Schema, Template, Value
from toolfleet_language.definitions.tasks import Task
from toolfleet_language.definitions.testing import Scenario, Test
from toolfleet_language.definitions.tools import Binding, Tool


class Schedule(Value, frozen=True):
    cron: str
    """As cronsim reads it: `@daily` and its kin are spelt out."""
    timezone: str = "UTC"
    input: Json = None
    overlap: Literal["queue", "skip", "allow"] = "queue"


class BaseTrigger(Value, frozen=True, kw_only=True, tag_field="type"):
    filter: Expression | None = None
    input: Template = None
    """None passes the payload on."""


class SignalTrigger(BaseTrigger, frozen=True, kw_only=True, tag="signal"):
    name: str


class WebhookTrigger(BaseTrigger, frozen=True, kw_only=True, tag="webhook"):
    slug: str
    secret: str
    """A template that reads the environment of `serve`."""
    verify: Literal["github", "hmac"] = "hmac"
    signature_header: str = "X-Signature"
    dedupe_key: Template = None


class Workflow(Value, frozen=True):
    id: str
    tasks: tuple[Task, ...]
    description: str = ""
    version: str = ""
    input_schema: Schema | None = None
    output_schema: Schema | None = None
    outputs: Template = None
    env: dict[str, Template] = {}
    """Merged over the project's, as `bindings` and `scenarios` are."""
    tools: dict[str, Tool] = {}
    """Every tool that its tasks, its agents and `reconcile` can call."""
    agents: dict[str, Agent] = {}
    bindings: dict[str, Binding] = {}
    scenarios: dict[str, Scenario] = {}
    timeout: float | None = None
    budget: Budget | None = None
    concurrency: Concurrency | None = None
    schedule: Schedule | None = None
    triggers: tuple[SignalTrigger | WebhookTrigger, ...] = ()
    tests: tuple[Test, ...] = ()
    where: str = ""


class Bundle(Value, frozen=True):
    project: str
    workflows: dict[str, Workflow]
    profile: str = "default"
    description: str = ""
    version: str = ""
    default_model: tuple[Model, ...] = ()
    """The `models` entry with `default: true`, if there is one."""
