"""A client that says where each request goes, and hides nothing of what comes back."""

import http.client
import itertools
import json
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

SESSION, STATELESS = "2025-11-25", "2026-07-28"
PATIENCE = 20
CAPABILITIES = {"elicitation": {"form": {}}}
INFO = {"name": "replicas", "version": "1"}
ACCEPT = {"action": "accept", "content": {"ok": True}}
# What a connection that breaks can raise. A time-out is not among them: that is a hang.
BROKEN = (ConnectionError, http.client.HTTPException)

Json = dict[str, Any]


class Refused(Exception):
    """The response had the status of an error."""

    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"{status} {body[:300]!r}")
        self.status = status


class Reply:
    """A response. Iterating over it gives its messages as they come."""

    def __init__(self, url: str, method: str, headers: dict[str, str], body: Json | None) -> None:
        target = urlsplit(url)
        self.connection = http.client.HTTPConnection(target.netloc, timeout=PATIENCE)
        self.connection.request(method, target.path, body and json.dumps(body), headers)
        self.response = self.connection.getresponse()
        self.last_event = headers.get("last-event-id")
        if self.response.status >= 400:
            raise Refused(self.response.status, self.response.read())

    def __iter__(self) -> Iterator[Json]:
        if self.response.getheader("content-type") == "application/json":
            yield json.load(self.response)
        event: dict[str, str] = {}
        while line := self.response.readline().decode():
            if line != "\n":
                field, _, value = line.rstrip("\n").partition(": ")
                event[field] = value
                continue
            self.last_event = event.get("id", self.last_event)
            data, event = event.get("data"), {}
            if data:
                yield json.loads(data)

    def next(self) -> Json:
        return next(iter(self))

    def close(self) -> None:
        self.response.close()
        self.connection.close()


class Client:
    """It speaks the stateless revision until it is initialized."""

    def __init__(self, token: str | None = None, session: str | None = None) -> None:
        self.token, self.session = token, session
        self.ids = itertools.count(1)

    def initialize(self, url: str) -> "Client":
        params = {"protocolVersion": SESSION, "capabilities": CAPABILITIES, "clientInfo": INFO}
        body = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}
        reply = Reply(url, "POST", self.headers(), body)
        self.session = reply.response.getheader("mcp-session-id")
        assert self.session and "result" in reply.next()
        return self

    def headers(self) -> dict[str, str]:
        bearer = {"authorization": f"Bearer {self.token}"} if self.token else {}
        return {"content-type": "application/json", **bearer}

    def send(self, url: str, method: str, body: Json | None = None, **more: str) -> Reply:
        headers = {name.replace("_", "-"): value for name, value in more.items()}
        headers.update(self.headers())
        headers["accept"] = "application/json, text/event-stream"
        headers["mcp-protocol-version"] = SESSION if self.session else STATELESS
        if self.session:
            headers["mcp-session-id"] = self.session
        return Reply(url, method, headers, body and {"jsonrpc": "2.0", **body})

    def request(self, url: str, method: str, **params: Any) -> Reply:
        self.last_id = next(self.ids)
        meta: Json = {"progressToken": self.last_id}
        if not self.session:
            meta["io.modelcontextprotocol/protocolVersion"] = STATELESS
            meta["io.modelcontextprotocol/clientCapabilities"] = CAPABILITIES
        body = {"id": self.last_id, "method": method, "params": {**params, "_meta": meta}}
        return self.send(url, "POST", body, mcp_method=method, mcp_name=params.get("name", ""))

    def call(self, url: str, tool: str, **arguments: Any) -> Reply:
        return self.request(url, "tools/call", name=tool, arguments=arguments)

    def listen(self, url: str, uri: str) -> Reply:
        """Opens a stream of changes. A session must have subscribed to `uri`."""
        if self.session:
            return self.resume(url, None)
        wanted = {"resourceSubscriptions": [uri]}
        reply = self.request(url, "subscriptions/listen", notifications=wanted)
        assert reply.next()["method"] == "notifications/subscriptions/acknowledged"
        return reply

    def resume(self, url: str, last_event: str | None) -> Reply:
        return self.send(url, "GET", last_event_id=last_event or "")

    def answer(self, url: str, question: Json) -> Reply:
        """Accepts a session's question, or the one in an `input_required` result."""
        if self.session:
            return self.send(url, "POST", {"id": question["id"], "result": ACCEPT})
        state, (key,) = question["result"]["requestState"], question["result"]["inputRequests"]
        retry = {"requestState": state, "inputResponses": {key: ACCEPT}}
        return self.request(url, "tools/call", name="confirm", arguments={}, **retry)


def text(message: Json) -> str:
    return str(message["result"]["content"][0]["text"])


def until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
