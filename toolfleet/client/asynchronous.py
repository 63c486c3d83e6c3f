"""The client for asyncio programs."""

import asyncio
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from contextvars import copy_context
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from toolfleet.api.calls import reads, starts
from toolfleet.api.calls.base import T
from toolfleet.api.threads import Threads
from toolfleet.client.errors import StartUnconfirmedError
from toolfleet.client.runs import AsyncRun
from toolfleet.client.transport import Transport, insist
from toolfleet.client.waits import Waits
from toolfleet.settings import Settings, read_settings
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError, ToolfleetError, UnavailableError
from toolfleet_scheduler.records import RunStatus
from toolfleet_scheduler.views import Reason, RunPage, WorkflowView

if TYPE_CHECKING:
    from toolfleet.client.projects import Classes
    from toolfleet.planning import Plan

_REDIS_SCHEMES = ("redis", "rediss", "sentinel", "unix")


class AsyncClient:
    """With no `url`, the settings' Redis or else local mode. An `http(s)://` one is the API's, and needs a `token`."""

    def __init__(self, url: str | None = None, *, token: str | None = None, settings: Settings | None = None) -> None:
        self._given_settings = settings
        self._transport = self._open(url, token)
        self._waits = Waits(self._transport)

    @cached_property
    def _settings(self) -> Settings:
        settings = self._given_settings or read_settings()
        # The program may change its folder later.
        return settings.model_copy(update={"state_dir": settings.state_dir.absolute()})

    def _open(self, url: str | None, token: str | None) -> Transport:
        scheme = None if url is None else url.partition("://")[0]
        if url and scheme in ("http", "https"):
            from toolfleet.client.http import Http

            return Http(url, token or "")
        if scheme not in (None, *_REDIS_SCHEMES):
            raise InvalidError("The URL must begin with http:// or https:// for the API, or redis:// for Redis.")
        if token is not None:
            raise InvalidError('A token is for the API. Give its URL too: Client("https://...", token=...).')
        from toolfleet.client.direct import Direct

        return Direct(self._settings.model_copy(update={"redis_url": url} if url else {}))

    async def start(
        self,
        workflow: "str | Plan",
        input: Json = None,
        *,
        id: str | None = None,
        mock: bool = False,
        scenario: str | None = None,
    ) -> AsyncRun:
        """Start a deployed workflow, or a plan. The same id is the same run."""
        if isinstance(workflow, str):
            return await self._start(workflow, None, input, id, mock, scenario)
        return await self._start(workflow.workflow, workflow.bundle, input, id, mock, scenario)

    async def _start(
        self, workflow: str, bundle: Bundle | None, input: Json, id: str | None, mock: bool, scenario: str | None
    ) -> AsyncRun:
        id = starts.new_run_id(workflow) if id is None else id
        fields: dict[str, Any] = {"input": input, "id": id, **_start_fields(workflow, mock, scenario)}
        call = starts.StartRun(**fields) if bundle is None else starts.StartBundle(bundle=bundle, **fields)
        await self._confirm(call, [id])
        return self._handle(id)

    async def start_many(
        self,
        workflow: str,
        inputs: Iterable[Json],
        *,
        ids: Sequence[str] | None = None,
        mock: bool = False,
        scenario: str | None = None,
    ) -> list[AsyncRun]:
        """Start a run for each input."""
        if isinstance(inputs, str | bytes | Mapping) or isinstance(ids, str):
            raise InvalidError("`inputs` and `ids` are lists, with an item for each run. For one run, use start().")
        inputs = list(inputs)
        ids = [starts.new_run_id(workflow) for _ in inputs] if ids is None else list(ids)
        if len(ids) != len(inputs):
            raise InvalidError(f"There are {len(inputs)} inputs and {len(ids)} ids.")
        fields = _start_fields(workflow, mock, scenario)
        for part in self._transport.batches(inputs):
            try:
                await self._confirm(starts.StartBatch(inputs=inputs[part], ids=ids[part], **fields), ids)
            except ToolfleetError as error:
                if part.start:
                    error.add_note(f"The runs of the first {part.start:,} inputs have started.")
                raise
        return list(map(self._handle, ids))

    async def _confirm(self, call: starts.Starting[T], ids: Sequence[str]) -> None:
        """Its ids were chosen here, so sending it again cannot make a second run."""
        try:
            await insist(self._transport, call)
        except UnavailableError as error:
            raise StartUnconfirmedError(str(error), ids) from None

    async def run(
        self,
        workflow: "str | Plan",
        input: Json = None,
        *,
        id: str | None = None,
        mock: bool = False,
        scenario: str | None = None,
        timeout: float | None = None,
    ) -> Json:
        """Start a run and wait for its result."""
        run = await self.start(workflow, input, id=id, mock=mock, scenario=scenario)
        return await run.result(timeout)

    async def get(self, id: str) -> AsyncRun:
        """A run that exists."""
        await insist(self._transport, reads.GetStatus(id))
        return self._handle(id)

    def _handle(self, id: str) -> AsyncRun:
        return AsyncRun(id, self._transport, self._waits)

    async def runs(
        self,
        workflow: str | None = None,
        *,
        status: RunStatus | None = None,
        search: str = "",
        cursor: str | None = None,
        limit: int = 50,
    ) -> RunPage:
        """Newest first. `cursor` is the `next` of the page before."""
        return await insist(self._transport, reads.ListRuns(workflow, status, search, cursor, limit))

    async def workflows(self) -> list[WorkflowView]:
        return await insist(self._transport, reads.ListWorkflows())

    async def asks(self, limit: int = 200) -> list[Reason]:
        """The steps that wait for a person, oldest first."""
        return await insist(self._transport, reads.ListAsks(limit))

    async def deploy(
        self, path: str | PathLike[str], *, tools: "Classes" = (), profile: str | None = None
    ) -> list[str]:
        """Check a project and make it current, with these classes as further tools. Gives its workflows' ids."""
        from toolfleet.client import projects

        bundle, root = await _in_thread(lambda: projects.build(Path(path), tools, profile, self._settings))
        await self._transport.remember_project(bundle, root)
        return await insist(self._transport, starts.Deploy(bundle))

    async def generate(
        self, text: str, *, project: str | PathLike[str] = ".", tools: "Classes" = (), profile: str | None = None
    ) -> "Plan":
        """Have the project's default model write a workflow. It is checked, and does not run."""
        from toolfleet.client import projects
        from toolfleet_language.project import project_root

        loop, path = asyncio.get_running_loop(), Path(project)
        tries: list[Future[Json]] = []

        async def write(bundle: Bundle, workflow: str, input: Json) -> Json:
            await self._transport.remember_project(bundle, project_root(path))
            return await (await self._start(workflow, bundle, input, None, False, None)).result()

        def run_bundle(bundle: Bundle, workflow: str, input: Json) -> Json:
            tries.append(asyncio.run_coroutine_threadsafe(write(bundle, workflow, input), loop))
            return tries[-1].result()

        try:
            return await _in_thread(lambda: projects.generate(run_bundle, text, path, tools, profile, self._settings))
        finally:
            for each in tries:  # If this was cancelled, the thread must not go on to ask for repairs.
                each.cancel()

    async def close(self) -> None:
        """Runs are kept. In local mode they stand still until someone waits for them again."""
        await self._waits.close()
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


async def _in_thread(work: Callable[[], T]) -> T:
    with closing(Threads(1, "toolfleet-build")) as threads:
        return await threads.run(copy_context().run, work)


def _start_fields(workflow: str, mock: bool, scenario: str | None) -> dict[str, Any]:
    return {"workflow": workflow, "mock": mock, "scenario": scenario, "traceparent": _traceparent()}


def _traceparent() -> str:
    """The caller's current span. A program that has not imported OpenTelemetry has none."""
    if "opentelemetry.trace" not in sys.modules:
        return ""
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers)
    return headers.get("traceparent", "")
