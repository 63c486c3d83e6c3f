"""Making an MCP server from its keys."""

import shlex

from toolfleet_language.checks.templates import CALL_NAMES, Place, check_expression, check_literal, check_templates
from toolfleet_language.definitions.agents import McpServer
from toolfleet_language.grammar.nodes import Fields
from toolfleet_language.loading.catalog import Catalog
from toolfleet_language.loading.code import CodeReader
from toolfleet_language.loading.files import beside
from toolfleet_language.loading.tools import check_requirements, policy

_STDIO_KEYS = ("command", "args", "env", "requirements", "image", "network", "resources")
_HTTP_KEYS = ("url", "headers")


def mcp_server(fields: Fields, catalog: Catalog, reader: CodeReader) -> McpServer:
    transport = fields.get("transport", "streamable-http" if "url" in fields.nodes else "stdio")
    own, foreign = (_STDIO_KEYS, _HTTP_KEYS) if transport == "stdio" else (_HTTP_KEYS, _STDIO_KEYS)
    for key in fields.nodes.keys() & foreign:
        fields.at(key).complain(f"`{key}` has no effect with the transport {transport}")
    if own[0] not in fields.nodes:
        raise fields.node.refuse(f"an MCP server with the transport {transport} needs `{own[0]}`")
    if not fields.get("url", "{{").startswith(("http://", "https://", "{{")):
        fields.at("url").complain("`url` must begin with http:// or https://")
    on_host = not fields.nodes.keys() & {"requirements", "image"}
    for key in fields.nodes.keys() & {"network", "resources"} if on_host else ():
        fields.at(key).complain(f"`{key}` holds only in a sandbox. Give the server `requirements` or `image`.")
    for key in ("args", "env", "url", "headers"):
        check_templates(fields.nodes.get(key), Place(CALL_NAMES, secrets=True))
    check_literal(fields.nodes.get("command"))
    check_expression(fields, "approval", Place(CALL_NAMES, (catalog.env,)))
    requirements = fields.get("requirements", ())
    check_requirements("python", requirements, fields.at("requirements"))
    command, *args = _command_line(fields, on_host) or [""]
    return McpServer(
        id=fields.need("id"),
        transport=transport,
        command=command,
        args=tuple(args),
        **fields.pick("env", "url", "headers", "tools", "approval", "requirements", "image", "network", "resources"),
        lock=reader.lock("python", requirements, fields.at("requirements")),
        policy=policy(catalog.defaults, fields),
        where=fields.node.where,
    )


def _command_line(fields: Fields, on_host: bool) -> list[str]:
    node = fields.at("command")
    try:
        words = (
            [fields.get("command", ""), *fields["args"]] if "args" in fields else shlex.split(fields.get("command", ""))
        )
    except ValueError as error:
        raise node.refuse(f"`command` cannot be split into words: {error}") from None
    return [str(beside(node, word)) if on_host and word.startswith(("./", "../")) else word for word in words]
