"""Usage: load.py URL FAULT

Makes calls in both eras until SIGTERM, while FAULT (kill, restart or outage) happens, and accounts
for each. Then every session must still work, and every listener must hear a change.
"""

import itertools
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from client import BROKEN, PATIENCE, Client, Json, Refused, Reply, text, until

URL, FAULT = sys.argv[1:]
URI, LAST_URI = "test://load", "test://load/last"
STEPS = 20
# A call that is not "ok" has told its client so. A 404, a hang or a wrong answer is never allowed.
STOPPED = {"ok", "error", "cut", "502"}
ALLOWED = {
    "kill": {"session": STOPPED | {"asker away"}, "stateless": STOPPED},
    "restart": {"session": {"ok", "502", "503"}, "stateless": {"ok", "502", "503"}},
    "outage": {"session": {"ok", "503", "asker away"}, "stateless": {"ok"}},
}[FAULT]
# Without one of these the fault cannot have met the load.
EXPECTED = {"kill": "error", "restart": "ok", "outage": "503"}[FAULT]

stopping = threading.Event()


class Failed(Exception):
    """The call ended in a JSON-RPC error."""


def follow(client: Client, reply: Reply) -> Iterator[Json]:
    """The messages of a call, over as many connections as it takes."""
    request, deadline = client.last_id, time.monotonic() + PATIENCE
    while True:
        try:
            for message in reply:
                assert "method" in message or message["id"] == request, message
                if "error" in message:
                    raise Failed(message)
                yield message
        except BROKEN:
            pass
        if not reply.last_event:
            raise ConnectionError("cut before there was an id to resume from")
        assert time.monotonic() < deadline, "the call never ended"
        try:
            reply = client.resume(URL, reply.last_event)
        except Refused as refusal:
            assert refusal.status in (502, 503), refusal
            time.sleep(0.1)


def echo(client: Client) -> None:
    words = f"{client.session} {time.monotonic()}"
    assert text(next(follow(client, client.call(URL, "echo", text=words)))) == words


def stream(client: Client) -> None:
    messages = follow(client, client.call(URL, "stream", count=STEPS, delay_ms=15))
    for step in range(1, STEPS + 1):
        assert next(messages)["params"]["progress"] == step
    assert text(next(messages)) == "done"


def confirm(client: Client) -> None:
    messages = follow(client, client.call(URL, "confirm"))
    reply = client.answer(URL, next(messages))
    answers = messages if client.session else follow(client, reply)
    assert text(next(it for it in answers if "method" not in it)) == "confirmed"


def touch(client: Client) -> None:
    if client.session:
        client.request(URL, "resources/subscribe", uri=URI).next()
    assert text(next(follow(client, client.call(URL, "touch", uri=URI)))) == "done"


CALLS = [echo, stream, confirm, stream, touch]


def work(client: Client, offset: int) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    for call in itertools.islice(itertools.cycle(CALLS), offset, None):
        if stopping.is_set():
            break
        try:
            call(client)
            outcomes["ok"] += 1
        except Failed:
            outcomes["error"] += 1
        except Refused as refusal:
            if refusal.status not in (502, 503):
                print(refusal)
            is_away = "the replica that asked this question" in str(refusal)
            outcomes["asker away" if is_away else str(refusal.status)] += 1
        except BROKEN:
            outcomes["cut"] += 1
    return outcomes


def listen(client: Client, heard: list[Client]) -> None:
    """Keeps a stream of changes open as a real client does, and notes each change of LAST_URI."""
    last_event = None
    while True:
        reply = None
        try:
            reply = client.resume(URL, last_event) if last_event else client.listen(URL, LAST_URI)
            heard.extend(client for it in reply if it.get("params", {}).get("uri") == LAST_URI)
        except Refused as refusal:
            assert refusal.status in (502, 503), refusal
        except (*BROKEN, StopIteration):
            pass
        last_event = reply.last_event if reply else last_event
        time.sleep(0.1)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    sessions = [Client().initialize(URL) for _ in range(12)]
    clients = sessions + [Client() for _ in range(6)]
    listeners, heard = sessions + [Client() for _ in range(3)], list[Client]()
    for client in sessions:
        client.request(URL, "resources/subscribe", uri=LAST_URI)
    for client in listeners:
        threading.Thread(target=listen, args=(client, heard), daemon=True).start()
    with ThreadPoolExecutor(len(clients)) as pool:
        futures = [pool.submit(work, client, index) for index, client in enumerate(clients)]
        print("started", flush=True)
        while not stopping.wait(0.1):
            pass
    totals = {"session": Counter[str](), "stateless": Counter[str]()}
    for client, future in zip(clients, futures, strict=True):
        totals["session" if client.session else "stateless"] += future.result()
    for era, outcomes in totals.items():
        print(f"{FAULT}, {era}: {outcomes.total()} calls, {dict(outcomes.most_common())}")
    assert all(set(totals[era]) <= ALLOWED[era] and totals[era]["ok"] for era in totals)
    assert totals["session"][EXPECTED], f"no call ended as {EXPECTED}"

    with ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(lambda client: [call(client) for call in CALLS], clients))
    heard.clear()
    Client().call(URL, "touch", uri=LAST_URI)
    until(lambda: set(heard) == set(listeners))
    print(f"{FAULT}: all {len(sessions)} sessions and {len(listeners)} listeners go on")


main()
