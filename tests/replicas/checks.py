"""Usage: checks.py URL URL URL [CHECK...]

Sends each step of an exchange to a replica of its own, so that nothing is left to a balancer's luck.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

from client import Client, Refused, Reply, text, until

URI = "test://checks"


def status_of(send: Callable[..., Reply], *arguments: Any) -> int:
    try:
        return send(*arguments).response.status
    except Refused as refusal:
        return refusal.status


def status(client: Client, url: str) -> int:
    return status_of(client.request, url, "ping")


def next_uri(stream: Reply) -> str | None:
    return stream.next()["params"].get("uri")  # type: ignore[no-any-return]


def delete(a: str, b: str, c: str) -> None:
    for _ in range(20):
        client = Client().initialize(a)
        assert [status(client, url) for url in (b, c)] == [200, 200]
        client.send(b, "DELETE")
        assert [status(client, url) for url in (c, a, b)] == [404, 404, 404]


def log_level(a: str, b: str, c: str) -> None:
    client = Client().initialize(a)
    assert len(list(client.call(c, "test_tool_with_logging"))) > 1
    client.request(b, "logging/setLevel", level="error")
    assert len(list(client.call(c, "test_tool_with_logging"))) == 1


def question(a: str, b: str, c: str) -> None:
    client = Client().initialize(a)
    reply = client.call(b, "confirm")
    client.answer(c, reply.next())
    assert text(reply.next()) == "confirmed"

    client = Client()
    assert text(client.answer(b, client.call(a, "confirm").next()).next()) == "confirmed"


def cancellation(a: str, b: str, c: str) -> None:
    client = Client().initialize(a)
    reply = client.call(b, "sleep", ms=600_000)
    params = {"requestId": client.last_id}
    client.send(c, "POST", {"method": "notifications/cancelled", "params": params})
    assert list(reply) == []
    until(lambda: text(client.call(b, "running").next()) == "0")


def resumption(a: str, b: str, c: str) -> None:
    """Several windows of frames, with a cut and a pause after each third."""
    client, count, steps = Client().initialize(a), 15_000, []
    reply = client.call(a, "stream", count=count)
    for url in (b, c, b):
        steps += [reply.next()["params"]["progress"] for _ in range(count // 3)]
        reply.close()
        reply = client.resume(url, reply.last_event)
        time.sleep(0.1)
    assert steps == list(range(1, count + 1))
    assert [text(message) for message in reply] == ["done"]


def changes(a: str, b: str, c: str) -> None:
    client = Client().initialize(a)
    for uri in (URI, f"{URI}/marker"):
        client.request(b, "resources/subscribe", uri=uri)
    stateless = Client().listen(b, URI)
    for url in (c, b, a):
        Client().call(a, "touch", uri=URI)
        assert next_uri(stateless) == URI
        stream = client.listen(url, URI)
        assert next_uri(stream) == URI
        Client().call(c, "touch", uri=f"{URI}/marker")
        # A change that crosses a move may come twice.
        assert f"{URI}/marker" in (next_uri(stream) for _ in range(2))
        stream.close()
        time.sleep(0.2)


def apart(a: str, b: str, stranger: str) -> None:
    """The third has another prefix."""
    client = Client().initialize(a)
    assert [status(client, url) for url in (b, stranger)] == [200, 404]


def owners(a: str, b: str, c: str) -> None:
    """The replicas take the tokens "ann" and "bob". Bob has the ids of Ann's session and events."""
    ann, bobs_own = Client("ann").initialize(a), Client("bob").initialize(a)
    bob, nobody = Client("bob", ann.session), Client(None, ann.session)
    reply = ann.call(b, "confirm")
    asked = reply.next()
    reply.close()
    cancel = {"method": "notifications/cancelled", "params": {"requestId": ann.last_id}}
    for url in (c, b, a):
        for stranger, refusal in ((bob, 404), (nobody, 401)):
            assert status(stranger, url) == refusal
            assert status_of(stranger.resume, url, None) == refusal
            assert status_of(stranger.resume, url, reply.last_event) == refusal
            assert status_of(stranger.answer, url, asked) == refusal
            assert status_of(stranger.send, url, "POST", cancel) == refusal
            assert status_of(stranger.send, url, "DELETE") == refusal
        assert status_of(bobs_own.resume, url, reply.last_event) == 400
        bobs_own.send(url, "POST", {"id": asked["id"], "result": {"action": "decline"}})
        bobs_own.send(url, "POST", cancel)
    ann.answer(a, asked)
    assert text(ann.resume(c, reply.last_event).next()) == "confirmed"
    ann.send(c, "DELETE")
    assert [status(ann, url) for url in (a, b)] == [404, 404]

    asked = Client("ann").call(a, "confirm").next()
    assert status_of(Client("bob").answer, b, asked) == 400
    assert text(Client("ann").answer(c, asked).next()) == "confirmed"


def inherited(a: str, b: str, c: str) -> None:
    """The store has this session as release 0.1.0 wrote it."""
    client = Client(session="02cbfd180959ebce08c5ee844e8279ac")
    assert len(list(client.call(a, "test_tool_with_logging"))) == 1
    stream = client.listen(b, URI)
    Client().call(c, "touch", uri=URI)
    assert URI in (next_uri(stream) for _ in range(5))
    assert status(Client(session="00112233445566778899aabbccddeeff"), a) == 404


if __name__ == "__main__":
    urls, names = sys.argv[1:4], sys.argv[4:]
    usual = [delete, log_level, question, cancellation, resumption, changes]
    for check in [globals()[name] for name in names] or usual:
        for turn in range(1 if names else 3):
            check(*urls[turn:], *urls[:turn])
        print(f"ok: {check.__name__}")
