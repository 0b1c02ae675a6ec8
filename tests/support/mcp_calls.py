"""Calls an MCP tool with the SDK's own client."""

import asyncio

from mcp import Client


def call(server, tool, *, mode="auto", **arguments):
    """The structured result, or the text of the error."""

    async def exchange():
        async with Client(server, mode=mode) as client:
            return await client.call_tool(tool, arguments)

    result = asyncio.run(exchange())
    return result.content[0].text if result.is_error else result.structured_content
