"""A server on the official Python SDK, which speaks both eras: python server.py PORT"""

import sys
from typing import Annotated

import anyio
from mcp import types
from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve, Sample
from pydantic import BaseModel, Field

mcp = MCPServer("python", log_level="WARNING")
sleepers: list[Context] = []


class Confirmation(BaseModel):
    ok: bool


def ask_user() -> Elicit[Confirmation]:
    return Elicit("Go on?", Confirmation)


def ask_model() -> Sample:
    content = types.TextContent(type="text", text="Say hello")
    return Sample([types.SamplingMessage(role="user", content=content)], max_tokens=10)


def ask_roots() -> ListRoots:
    return ListRoots()


@mcp.tool()
def echo(text: str) -> str:
    return text


@mcp.tool()
def route(
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
) -> str:
    return region


@mcp.tool()
async def stream(count: int, ctx: Context) -> str:
    for progress in range(1, count + 1):
        await ctx.report_progress(progress)
    await ctx.info("streamed")
    return "done"


@mcp.tool()
async def sleep(ms: int, ctx: Context) -> str:
    sleepers.append(ctx)
    try:
        await anyio.sleep(ms / 1000)
    finally:
        sleepers.pop()
    return "done"


@mcp.tool()
def running() -> str:
    return str(len(sleepers))


@mcp.tool()
def survey(
    user: Annotated[Confirmation, Resolve(ask_user)],
    model: Annotated[types.CreateMessageResult, Resolve(ask_model)],
    roots: Annotated[types.ListRootsResult, Resolve(ask_roots)],
) -> str:
    assert isinstance(model.content, types.TextContent)
    return f"{str(user.ok).lower()} {model.content.text} {roots.roots[0].uri}"


@mcp.tool()
async def touch(uri: str, ctx: Context) -> str:
    await ctx.notify_resource_updated(uri)
    return "done"


@mcp.resource("test://note")
def note() -> str:
    return "a note"


@mcp.prompt()
def greet(name: str) -> str:
    return f"Hello, {name}"


@mcp.completion()
async def complete(
    _ref: object, argument: types.CompletionArgument, _context: object
) -> types.Completion:
    return types.Completion(values=[f"{argument.value}da"])


mcp.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
