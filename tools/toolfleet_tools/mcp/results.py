"""Reads what the SDK returns."""

from contextlib import suppress

import msgspec
from mcp import Client, types

from toolfleet_language.definitions.common import Json
from toolfleet_tools.mcp.contract import McpResult, McpTool


async def list_all(client: Client) -> list[McpTool]:
    tools: dict[str, McpTool] = {}
    cursor, seen = None, {None, ""}
    while True:
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: _tool(tool) for tool in page.tools}
        if (cursor := page.next_cursor) in seen:
            return list(tools.values())
        seen.add(cursor)


def read_result(result: types.CallToolResult) -> McpResult:
    parts = [_part(block) for block in result.content]
    if result.is_error:
        words = "\n".join(part for part in parts if isinstance(part, str))
        return McpResult(words or "The tool failed, and did not say why.", is_error=True)
    if result.structured_content is not None:
        return McpResult(result.structured_content)
    values = [_decoded(part) if isinstance(part, str) else part for part in parts]
    return McpResult(values[0] if len(values) == 1 else values or None)


def _tool(tool: types.Tool) -> McpTool:
    hints = tool.annotations
    repeatable = hints is not None and bool(hints.read_only_hint or hints.idempotent_hint)
    return McpTool(tool.name, tool.description or "", tool.input_schema, repeatable)


def _part(block: types.ContentBlock) -> Json:
    if isinstance(block, types.TextContent):
        return block.text
    return block.model_dump(mode="json", by_alias=True, exclude_none=True)


def _decoded(text: str) -> Json:
    """Older servers give an object as text. Any other text stays as it is: "1.10" may be a version."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(text)
    return text
