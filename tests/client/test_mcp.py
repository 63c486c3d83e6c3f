import asyncio

import mcp
import pytest

from tests.support.api import make_token
from tests.support.fleet import TOOLFLEET, clean_environment


def connect(*arguments, **env):
    command, *options = TOOLFLEET
    server = mcp.StdioServerParameters(
        command=command, args=[*options, "mcp", *arguments], env=clean_environment(**env)
    )
    return mcp.Client(server)


def test_deployed_workflows_are_tools(fleet):
    fleet.deploy(
        "description: Adds.\nschema: {input: {type: array}}\ntasks: [{type: aggregate, outputs: '{{ input | sum }}'}]",
        "add",
    )
    fleet.deploy("tasks: [{type: fail, message: Out of stock}]", "broken")

    async def main():
        async with connect(**fleet.env) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert tools["echo"].input_schema["properties"] == {"n": {"type": "integer"}}
            assert tools["add"].description == "Adds."
            assert (await client.call_tool("echo", {"n": 1})).structured_content == {"n": 1}
            assert (await client.call_tool("add", {"input": [1, 2]})).content[0].text == "3"
            for name, arguments, words in (("echo", {"n": "x"}, '"n"'), ("broken", {}, "Out of stock")):
                failed = await client.call_tool(name, arguments)
                assert failed.is_error and words in failed.content[0].text
            with pytest.raises(mcp.MCPError, match="Did you mean"):
                await client.call_tool("ehco", {})

            waiting = (await client.call_tool("gate", {"n": 2})).structured_content
            assert "approval" in waiting["why"]
            fleet.operations.approve(waiting["run"], "me")
            assert (await client.call_tool("toolfleet_result", {"run": waiting["run"]})).structured_content == {"n": 2}

    asyncio.run(main())


def test_over_the_api_a_slow_run_is_answered_with_its_id(fleet, api):
    async def main():
        async with connect(
            "--url", api.url, "--wait", "100ms", TOOLFLEET_TOKEN=make_token(fleet, "producer")
        ) as client:
            return (await client.call_tool("mail", {})).structured_content

    answer = asyncio.run(main())
    assert answer["ended"] is False and fleet.operations.run(answer["run"]).status == "waiting"
