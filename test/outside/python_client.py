"""Uses each endpoint from the Python clients, and prints what they got as JSON."""

import asyncio
import json
import sys

import fastmcp
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

url, command, *args = sys.argv[1:]
SCRIPT = {"code": "return await tools.calc.add({a: 1, b: 2})"}


async def use(transport, tool, arguments):
    async with transport as (read, write, *_), ClientSession(read, write) as session:
        await session.initialize()
        listed = await session.list_tools()
        result = await session.call_tool(tool, arguments)
        return {
            "tools": sorted(tool.name for tool in listed.tools),
            "value": json.loads(result.content[0].text)["result"],
        }


async def main():
    async with fastmcp.Client(f"{url}/api/v1/mcp") as client:
        result = await client.call_tool("execute_code", SCRIPT)
    got = {
        "fastmcp": json.loads(result.content[0].text)["result"],
        "code": await use(streamable_http_client(f"{url}/api/v1/mcp"), "execute_code", SCRIPT),
        "run_js": await use(streamable_http_client(f"{url}/mcp"), "run_js", SCRIPT),
        "proxy": await use(streamable_http_client(f"{url}/api/v1/mcp/calc"), "add", {"a": 1, "b": 2}),
        "stdio": await use(stdio_client(StdioServerParameters(command=command, args=args)), "execute_code", SCRIPT),
    }
    print(json.dumps(got))


asyncio.run(main())
