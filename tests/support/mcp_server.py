"""A real MCP server, on the official SDK. Run this file for stdio, or use `HttpServer` for the other transports.

Its tools: `echo` (read-only), `record` (appends `line` to the file `path`), `hang` and `crash` (each after the same
effect), `fail`, `reply` (returns the `content` that it is given), `environment`, and `process` (its process id).
"""

import os
import socket
import sys
import threading
from pathlib import Path

STDIO = {"transport": "stdio", "command": sys.executable, "args": (__file__,)}
"""The keys of a server's definition."""
TOOLS = ("echo", "record", "hang", "crash", "fail", "reply", "environment", "process")
PAGE_SIZE = 3


def build_server():
    import anyio
    from mcp import MCPError, types
    from mcp.server.lowlevel import Server

    hints = {"echo": {"read_only_hint": True}, "process": {"idempotent_hint": True}}

    async def list_tools(context, params):
        start = int(params.cursor) if params and params.cursor else 0
        tools = [
            types.Tool(
                name=name,
                description=f"The tool {name}.",
                input_schema={"type": "object", "additionalProperties": True},
                annotations=types.ToolAnnotations(**hints[name]) if name in hints else None,
            )
            for name in TOOLS[start : start + PAGE_SIZE]
        ]
        more = start + PAGE_SIZE < len(TOOLS)
        return types.ListToolsResult(tools=tools, next_cursor=str(start + PAGE_SIZE) if more else None)

    async def call_tool(context, params):
        name, arguments = params.name, params.arguments or {}
        if name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {name}")
        if "path" in arguments:
            with Path(arguments["path"]).open("a") as file:
                print(arguments.get("line", name), file=file)
        if name == "hang":
            await anyio.sleep_forever()
        if name == "crash":
            print(f"dying with {os.environ.get('TOKEN')}", file=sys.stderr, flush=True)
            os._exit(1)
        if name == "fail":
            return types.CallToolResult(content=[types.TextContent(text=arguments["message"])], is_error=True)
        if name == "reply":
            return types.CallToolResult.model_validate({"content": arguments["content"]})
        output = {"environment": dict(os.environ), "process": {"pid": os.getpid()}}.get(name, arguments)
        return types.CallToolResult(content=[], structured_content=output)

    return Server("test", on_list_tools=list_tools, on_call_tool=call_tool)


class HttpServer:
    """Serves `streamable-http` or `sse` on loopback, in a thread. `keys` are those of a server's definition."""

    def __init__(self, transport: str, *, port: int = 0, has_sessions: bool = False):
        """`has_sessions` makes it a server from before the protocol dropped its handshake."""
        import uvicorn

        self.requests: list[dict] = []
        """The headers of each."""
        self.refuse_with: int | None = None
        """A status for every request from now on."""
        self._has_sessions = has_sessions
        self._app = _sse_app() if transport == "sse" else build_server().streamable_http_app()
        self._socket = socket.create_server(("127.0.0.1", port))
        self.port = self._socket.getsockname()[1]
        self.keys = {"transport": transport, "url": f"http://127.0.0.1:{self.port}/mcp"}
        config = uvicorn.Config(self._serve, interface="asgi3", log_config=None, access_log=False)
        config.timeout_graceful_shutdown = 0
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)
        self._thread.start()

    async def _serve(self, scope, receive, send):
        from starlette.responses import Response

        app = self._app
        if scope["type"] == "http":
            self.requests.append(headers := {name.decode(): value.decode() for name, value in scope["headers"]})
            is_unknown = self._has_sessions and headers.get("mcp-method") == "server/discover"
            if status := self.refuse_with or (400 if is_unknown else None):
                app = Response(status_code=status)
        await app(scope, receive, send)

    def close(self):
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def _sse_app():
    from mcp.server.sse import SseServerTransport

    server, transport = build_server(), SseServerTransport("/messages")

    async def app(scope, receive, send):
        if scope["type"] == "http" and scope["method"] == "POST":
            await transport.handle_post_message(scope, receive, send)
        elif scope["type"] == "http":
            async with transport.connect_sse(scope, receive, send) as streams:
                await server.run(*streams, server.create_initialization_options())

    return app


async def _serve_stdio():
    from mcp.server.stdio import stdio_server

    server = build_server()
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    import asyncio

    asyncio.run(_serve_stdio())
