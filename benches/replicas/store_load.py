"""Usage: store_load.py VALKEY_PORT URL URL URL

Prints what each event costs Valkey, from its own counters, less what idle replicas cost it.
"""

import socket
import sys
import time
from collections.abc import Callable

from client import Client

PORT, A, B, C = sys.argv[1:]
COUNT = 1000
URI = "file:///projects/example/src/main.rs"

store = socket.create_connection(("127.0.0.1", int(PORT))).makefile("rwb")


def counters() -> list[float]:
    """Scripts, messages, bytes in and out, CPU µs, memory, and the time."""
    store.write(b"INFO all\r\n")
    store.flush()
    text = store.read(int(store.readline()[1:]) + 2).decode()
    info = dict(line.split(":", 1) for line in text.splitlines() if ":" in line)
    calls = (info.get("cmdstat_evalsha", "calls=0"), info.get("cmdstat_publish", "calls=0"))
    return [
        *(int(it.split(",")[0].removeprefix("calls=")) for it in calls),
        int(info["total_net_input_bytes"]),
        int(info["total_net_output_bytes"]),
        1e6 * (float(info["used_cpu_sys"]) + float(info["used_cpu_user"])),
        int(info["used_memory"]),
        time.monotonic(),
    ]


def spent(work: Callable[[], object]) -> list[float]:
    before = counters()
    work()
    time.sleep(0.1)
    return [after - start for start, after in zip(before, counters(), strict=True)]


def row(title: str, event: Callable[[Client], object]) -> None:
    *used, memory, seconds = spent(lambda: [event(client) and None for client in clients])
    net = [max(it - rate * seconds, 0) / COUNT for it, rate in zip(used, idle, strict=True)]
    cells = [f"{it:.1f}" for it in net[:2]] + [f"{it:.0f}" for it in (*net[2:], memory / COUNT)]
    print(f"| {title} | {' | '.join(cells)} |")


clients = [Client() for _ in range(COUNT)]
*used, _, seconds = spent(lambda: time.sleep(4))
idle = [it / seconds for it in used]

print("| With 3 replicas | Scripts | PUBLISH | Bytes in | Bytes out | CPU, µs | Memory, bytes |")
print("|---|--:|--:|--:|--:|--:|--:|")
row("`initialize`", lambda it: it.initialize(A))
row("subscribe, 1 holder", lambda it: it.request(A, "resources/subscribe", uri=URI).next())
row("first call on a second replica", lambda it: it.call(B, "echo", text="").next())
row("first call on a third replica", lambda it: it.call(C, "echo", text="").next())
row("any later call", lambda it: it.call(B, "echo", text="").next())
row("`logging/setLevel`, 3 holders", lambda it: it.request(A, "logging/setLevel", level="info"))
row("GET on another replica, 3 holders", lambda it: it.listen(B, URI).close())
row("a change, with 1,000 subscribers", lambda it: it.call(A, "touch", uri=URI).next())
row("DELETE, 3 holders", lambda it: it.send(C, "DELETE"))
