"""Usage: killed.py BALANCER_URL URL PID [URL PID]...

Kills the replica that runs a call of the official Python client, and prints its index. The call must
fail with the server's error rather than time out, and the session must go on.
"""

import os
import signal
import sys

import anyio
import mcp
from client import Client, text

BALANCER, *REPLICAS = sys.argv[1:]


async def kill_the_sleeper() -> None:
    # By then the call has an event id.
    await anyio.sleep(2)
    for index, (url, pid) in enumerate(zip(REPLICAS[::2], REPLICAS[1::2], strict=True)):
        if text(Client().call(url, "running").next()) == "1":
            os.kill(int(pid), signal.SIGKILL)
            print(index)


async def main() -> None:
    with anyio.fail_after(30):
        async with (
            mcp.Client(BALANCER, mode="legacy") as client,
            anyio.create_task_group() as group,
        ):
            group.start_soon(kill_the_sleeper)
            try:
                await client.call_tool("sleep", {"ms": 600_000})
                raise AssertionError("the call succeeded")
            except mcp.MCPError as error:
                assert "the replica that ran this call has stopped" in str(error), error
            assert not (await client.call_tool("echo", {"text": "alive"})).is_error


anyio.run(main)
