"""Drives fixture-server with the official Python client. Usage: python.py URL"""

import sys
import warnings

import anyio
from mcp import Client
from mcp.shared.exceptions import MCPDeprecationWarning
from mcp_types import ElicitResult, ResourceUpdatedNotification

URI = "test://watched-resource"
STEPS = 200


async def text(client, name, arguments=None, **options):
    result = await client.call_tool(name, arguments, **options)
    assert not result.is_error, result
    return result.content[0].text


async def until_running(client, count):
    while await text(client, "running") != str(count):
        await anyio.sleep(0.01)


async def check_calls(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools["echo"].input_schema["required"] == ["text"]
    assert await text(client, "echo", {"text": "grüß\r\ndich 🦀"}) == "grüß\r\ndich 🦀"
    assert await text(client, "test_custom_header", {"region": " Zürich "}) == " Zürich "
    point = {"latitude": 47.5, "label": None}
    assert (await client.call_tool("test_structured_content", point)).structured_content == point


async def check_progress(client):
    steps = []

    async def on_progress(progress, _total, _message):
        steps.append(progress)

    assert await text(client, "stream", {"count": STEPS}, progress_callback=on_progress) == "done"
    assert steps == list(range(1, STEPS + 1)), steps


async def check_cancellation(client):
    async with anyio.create_task_group() as group:
        group.start_soon(text, client, "sleep", {"ms": 600_000})
        await until_running(client, 1)
        group.cancel_scope.cancel()
    await until_running(client, 0)


async def touch(client):
    await text(client, "touch", {"uri": "test://static-text"})
    await text(client, "touch", {"uri": URI})


async def check(url, mode, revision):
    answers = [ElicitResult(action="accept", content={"ok": True}), ElicitResult(action="decline")]
    changed = []

    async def on_question(_context, _params):
        return answers.pop(0)

    async def on_message(message):
        if isinstance(message, ResourceUpdatedNotification):
            changed.append(str(message.params.uri))

    with anyio.fail_after(60):
        callbacks = {"elicitation_callback": on_question, "message_handler": on_message}
        async with Client(url, mode=mode, **callbacks) as client:
            assert client.protocol_version == revision
            await check_calls(client)
            await check_progress(client)
            assert await text(client, "confirm") == "confirmed"
            assert await text(client, "confirm") == "declined"
            await check_cancellation(client)

            if mode == "legacy":
                await client.subscribe_resource(URI)
                await touch(client)
                while not changed:
                    await anyio.sleep(0.01)
                assert changed == [URI]
            else:
                async with client.listen(resource_subscriptions=[URI]) as changes:
                    await touch(client)
                    assert (await anext(changes)).uri == URI
    print(f"{revision}: PyPI mcp passed")


warnings.simplefilter("ignore", MCPDeprecationWarning)
anyio.run(check, sys.argv[1], "legacy", "2025-11-25")
anyio.run(check, sys.argv[1], "auto", "2026-07-28")
