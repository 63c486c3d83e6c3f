"""Deployed workflows as the tools of an MCP server, on standard input and output."""

import time
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from toolfleet.client.asynchronous import AsyncClient
from toolfleet.client.runs import AsyncRun
from toolfleet.terminal.text import reason_text
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import InvalidError, ToolfleetError, UnavailableError, did_you_mean
from toolfleet_language.values import as_text
from toolfleet_scheduler.toolbox import schemas
from toolfleet_scheduler.toolbox.names import assign_names
from toolfleet_scheduler.toolbox.offers import Offer

_RESULT_TOOL = types.Tool(
    name="toolfleet_result",
    description="Wait for the result of a run that had not ended when its tool answered.",
    input_schema={"type": "object", "properties": {"run": {"type": "string"}}, "required": ["run"]},
    annotations=types.ToolAnnotations(read_only_hint=True),
)
_LOOK_FOR_PEOPLE_SECONDS = 1.0
_MOST_REASONS = 5


class WorkflowTools:
    def __init__(self, client: AsyncClient, wait_seconds: float) -> None:
        self._client = client
        self._wait_seconds = wait_seconds

    async def serve(self) -> None:
        server: Server[Any] = Server(
            "toolfleet", version=version("toolfleet"), on_list_tools=self._list, on_call_tool=self._call
        )
        async with self._client, stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _offers(self) -> dict[str, Offer]:
        offers = [
            Offer(f"{each.project}/{each.id}", each.id, each.description, each.input_schema)
            for each in await self._client.workflows()
        ]
        return dict(zip(assign_names(offers, frozenset({_RESULT_TOOL.name})), offers, strict=True))

    async def _list(self, context: object, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        try:
            offers = await self._offers()
        except ToolfleetError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        tools = [
            types.Tool(
                name=name,
                description=offer.description or f"Run the workflow {offer.id}.",
                input_schema=schemas.advertise(offer.schema, ()),
            )
            for name, offer in offers.items()
        ]
        return types.ListToolsResult(tools=[*tools, _RESULT_TOOL])

    async def _call(self, context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            run = await self._run_for(params.name, params.arguments or {})
            try:
                return await self._await(run)
            except UnavailableError as error:
                return _unfinished(run, str(error))
        except ToolfleetError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)

    async def _run_for(self, tool: str, arguments: dict[str, Json]) -> AsyncRun:
        if tool == _RESULT_TOOL.name:
            return await self._client.get(as_text(_argument(arguments, "run")))
        if tool not in (offers := await self._offers()):
            raise MCPError(types.INVALID_PARAMS, f'There is no tool "{tool}".{did_you_mean(tool, offers)}')
        offer = offers[tool]
        input = arguments if schemas.takes_object(offer.schema) else _argument(arguments, schemas.WRAPPER)
        return await self._client.start(offer.id, input)

    async def _await(self, run: AsyncRun) -> types.CallToolResult:
        """It answers before the caller gives up, since a model would then call again and start a second run."""
        deadline = time.monotonic() + self._wait_seconds
        while True:
            try:
                return _answer(await run.result(min(_LOOK_FOR_PEOPLE_SECONDS, deadline - time.monotonic())))
            except TimeoutError:
                reasons = await run.why()
                if reasons and (reasons[0].needs_person or time.monotonic() >= deadline):
                    return _unfinished(run, "\n".join(map(reason_text, reasons[:_MOST_REASONS])))


def _argument(arguments: dict[str, Json], name: str) -> Json:
    if name not in arguments:
        raise InvalidError(f'"{name}" is required.')
    return arguments[name]


def _answer(output: Json) -> types.CallToolResult:
    structured = output if isinstance(output, dict) else None
    return types.CallToolResult(content=[types.TextContent(text=as_text(output))], structured_content=structured)


def _unfinished(run: AsyncRun, why: str) -> types.CallToolResult:
    advice = f"Do not start it again. Call {_RESULT_TOOL.name} with this run for its result."
    return _answer({"run": run.id, "ended": False, "why": why, "advice": advice})
