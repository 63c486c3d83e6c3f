"""The task types."""

from typing import Literal, TypeAlias, Union

from toolfleet_language.definitions.common import Expression, Retry, Schema, Template, Value

Strategy: TypeAlias = Literal["wait_all", "fail_fast", "best_effort", "race"]


class BaseTask(Value, frozen=True, kw_only=True, tag_field="type"):
    id: str
    """Unique in its workflow, at any depth. One that the file leaves out is made up at load."""
    description: str = ""
    when: Expression | None = None
    """The file's `if`."""
    with_: Template = None
    """The input of a tool, agent or child run. On any other task, `input` for its own templates and its children's."""
    outputs: Template = None
    retry: Retry | None = None
    """This and `timeout` hold per call on a tool task, per turn on an agent task, and for the whole of any other."""
    timeout: float | None = None
    queue: str | None = None
    """This, `config` and `env` include what enclosing tasks set."""
    config: dict[str, Template] = {}
    env: dict[str, Template] = {}
    next: str | None = None
    on_error: str | None = None
    """The sibling to jump to on failure."""
    continue_on_error: bool = False
    final: bool = False
    depends_on: tuple[str, ...] = ()
    compensate: "Task | None" = None
    where: str = ""

    @property
    def children(self) -> "tuple[Task, ...]":
        """The tasks nested in this one, apart from `compensate`."""
        return ()


class ToolTask(BaseTask, frozen=True, kw_only=True, tag="tool"):
    tool: str


class AgentTask(BaseTask, frozen=True, kw_only=True, tag="agent"):
    """A `prompt` task is one of these, on an agent without tools that has the task's id."""

    agent: str
    prompt: str
    """The task's own or its action's, as are the schemas."""
    input_schema: Schema | None = None
    output_schema: Schema | None = None


class WorkflowTask(BaseTask, frozen=True, kw_only=True, tag="workflow"):
    workflow: str


class AggregateTask(BaseTask, frozen=True, kw_only=True, tag="aggregate"):
    pass


class CompositeTask(BaseTask, frozen=True, kw_only=True, tag="composite"):
    tasks: "tuple[Task, ...]"

    @property
    def children(self) -> "tuple[Task, ...]":
        return self.tasks


class ParallelTask(BaseTask, frozen=True, kw_only=True, tag="parallel"):
    tasks: "tuple[Task, ...]"
    max_workers: int | None = None
    strategy: Strategy = "wait_all"

    @property
    def children(self) -> "tuple[Task, ...]":
        return self.tasks


class CollectionTask(BaseTask, frozen=True, kw_only=True, tag="collection"):
    items: Template
    task: "Task"
    filter: Expression | None = None
    item_var: str = "item"
    index_var: str = "index"
    batch: int | None = None
    max_workers: int = 32
    """1 for `mode: sequential`."""
    strategy: Strategy = "wait_all"

    @property
    def children(self) -> "tuple[Task, ...]":
        return (self.task,)


class RouterTask(BaseTask, frozen=True, kw_only=True, tag="router"):
    condition: Expression
    routes: "dict[str, Task | str]"
    """From the value as text, or `default`, to an inline task or the sibling to jump to."""

    @property
    def children(self) -> "tuple[Task, ...]":
        return tuple(route for route in self.routes.values() if not isinstance(route, str))


class LoopTask(BaseTask, frozen=True, kw_only=True, tag="loop"):
    task: "Task"
    until: Expression
    interval: float = 0.0
    max_iterations: int = 100

    @property
    def children(self) -> "tuple[Task, ...]":
        return (self.task,)


class WaitTask(BaseTask, frozen=True, kw_only=True, tag="wait"):
    duration: float | str | None = None
    """Seconds, or a template that gives a duration."""
    wait_for: str | None = None
    """A template that gives the signal's name."""
    condition: Expression | None = None
    on_timeout: str | None = None


class SignalTask(BaseTask, frozen=True, kw_only=True, tag="signal"):
    name: str
    """This and `run` are templates."""
    payload: Template = None
    run: str | None = None


class ApprovalTask(BaseTask, frozen=True, kw_only=True, tag="approval"):
    prompt: str
    output_schema: Schema | None = None
    on_timeout: str | None = None


class FailTask(BaseTask, frozen=True, kw_only=True, tag="fail"):
    message: str


Task: TypeAlias = Union[  # noqa: UP007
    ToolTask,
    AgentTask,
    WorkflowTask,
    AggregateTask,
    CompositeTask,
    ParallelTask,
    CollectionTask,
    RouterTask,
    LoopTask,
    WaitTask,
    SignalTask,
    ApprovalTask,
    FailTask,
]
