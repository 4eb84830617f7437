"""Calls the firmware with the official Python client. Usage: clients.py URL"""

import sys

import anyio
from mcp import Client


async def check(mode, revision):
    steps = []

    async def record(progress, _total, _message):
        steps.append(progress)

    async with Client(sys.argv[1], mode=mode) as client:
        assert client.protocol_version == revision
        listed = await client.list_tools()
        assert [tool.name for tool in listed.tools] == ["echo", "memory", "stream"]
        echoed = await client.call_tool("echo", {"text": "grüß dich 🦀"})
        assert echoed.content[0].text == "grüß dich 🦀"
        assert (await client.call_tool("echo", {"text": 5})).is_error
        last = await client.call_tool("stream", {"count": 500}, progress_callback=record)
        assert (steps, last.content[0].text) == (list(range(1, 501)), "done")
    print(f"{revision}: PyPI mcp passed")


anyio.run(check, "legacy", "2025-11-25")
anyio.run(check, "auto", "2026-07-28")
