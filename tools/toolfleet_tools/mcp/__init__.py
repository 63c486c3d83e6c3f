"""Lists and calls the tools of MCP servers. The SDK is imported at the first connection."""

from toolfleet_tools.mcp.clients import McpClients
from toolfleet_tools.mcp.contract import McpContext, McpFailure, McpResult, McpTool

__all__ = ["McpClients", "McpContext", "McpFailure", "McpResult", "McpTool"]
