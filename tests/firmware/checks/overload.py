"""Pushes the firmware past each of its limits, and then asks how full its memory has been.

A failed allocation would end the emulator, and with it this check. Usage: overload.py PORT
"""

import json
import socket
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from itertools import product

PORT = int(sys.argv[1])
SESSION, STATELESS = "2025-11-25", "2026-07-28"
# As in Limits::small_device.
MAX_HEAD, MAX_BODY, MAX_CONNECTIONS, MAX_CALLS = 2048, 2048, 8, 6
SPARE_HEAP = 8 * 1024


def post(method, params, session=None):
    """The headers and body of a request, in a session or else stateless."""
    headers = {"content-type": "application/json"}
    if session:
        headers |= {"mcp-protocol-version": SESSION, "mcp-session-id": session}
    elif method != "initialize":
        headers |= {"mcp-protocol-version": STATELESS, "mcp-method": method}
        headers |= {"mcp-name": params["name"]} if "name" in params else {}
        params["_meta"] = params.get("_meta", {}) | {
            "io.modelcontextprotocol/protocolVersion": STATELESS,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return headers, json.dumps(message, separators=(",", ":")).encode()


def call(name, arguments, session=None):
    params = {"name": name, "arguments": arguments, "_meta": {"progressToken": 1}}
    return post("tools/call", params, session)


def initialize(capabilities):
    info = {"name": "overload", "version": "1"}
    params = {"protocolVersion": SESSION, "capabilities": capabilities, "clientInfo": info}
    return post("initialize", params)


def as_bytes(request):
    headers, body = request
    headers = headers | {"host": "localhost", "content-length": len(body)}
    fields = "".join(f"{name}:{value}\r\n" for name, value in headers.items())
    return f"POST /mcp HTTP/1.1\r\n{fields}\r\n".encode() + body


def connect():
    return HTTPConnection("127.0.0.1", PORT, timeout=30)


def connect_until_admitted():
    """Earlier connections count until the board has learned of their end."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        connection = connect()
        with suppress(ConnectionError):
            connection.request("GET", "/health")
            if b'"ok"' in connection.getresponse().read():
                return connection
        connection.close()
        time.sleep(0.1)
    raise AssertionError("the board admits no connection")


@contextmanager
def connections(count):
    with ExitStack() as stack:
        yield [stack.enter_context(closing(connect_until_admitted())) for _ in range(count)]


def send(connection, request):
    headers, body = request
    connection.request("POST", "/mcp", body, headers)
    return connection.getresponse()


def assert_refused(response, status, limit):
    body = response.read().decode()
    assert response.status == status and limit in body, (response.status, body)


def fetch_result(request):
    with connections(1) as [connection]:
        return json.load(send(connection, request))["result"]


def report(what):
    memory = json.loads(fetch_result(call("memory", {}))["content"][0]["text"])
    print(f"{what} (heap so far: {memory['heap_high_water'] / 1024:.1f} KiB)")
    return memory


def fill_sessions():
    """Leaves the table of sessions full, and gives those that it opened."""
    sessions = []
    with connections(1) as [connection]:
        for _ in range(100):
            response = send(connection, initialize({"experimental": {"x": {"y": "z" * 300}}}))
            if response.status != 200:
                assert_refused(response, 503, "max_")
                return sessions
            response.read()
            sessions.append(response.headers["mcp-session-id"])
    raise AssertionError("no session was refused")


def check_calls_at_once(sessions):
    with connections(MAX_CALLS + 1) as [extra, *others]:
        eras = [None, sessions[0]] * (MAX_CALLS // 2)
        responses = [
            send(connection, call("stream", {"count": 20, "delay_ms": 100}, session))
            for connection, session in zip(others, eras, strict=True)
        ]
        assert_refused(send(extra, call("echo", {"text": ""})), 503, "max_calls")
        for response in responses:
            events = response.read().decode()
            assert events.count("notifications/progress") == 20 and '"done"' in events, events


def check_connections():
    with connections(MAX_CONNECTIONS) as admitted, ExitStack() as stack:
        extras = [stack.enter_context(closing(connect())) for _ in range(30)]
        assert_refused(send(extras[0], call("echo", {"text": ""})), 503, "max_connections")
        for extra in extras[1:]:
            # The board resets those for which it has no socket.
            with suppress(ConnectionError):
                assert_refused(send(extra, call("echo", {"text": ""})), 503, "max_connections")
        for connection in admitted:
            assert b'"still"' in send(connection, call("echo", {"text": "still"})).read()


def check_sizes():
    headers, body = call("echo", {"text": ""})
    deep = json.loads("[" * 100 + "]" * 100)
    for request, status, limit in [
        (call("echo", {"text": "x" * MAX_BODY}), 413, "max_body_bytes"),
        ((headers | {"x": "x" * MAX_HEAD}, body), 431, "max_head_bytes"),
        (call("echo", {"text": deep}), 400, "max_json_depth"),
    ]:
        with connections(1) as [connection]:
            assert_refused(send(connection, request), status, limit)


def check_costly_json(sessions):
    """Sends ever more of what takes the most memory once it is decoded, until it is refused."""
    nested = json.loads('{"":{"":{"":0}}}')
    spellings = [
        lambda value: call("echo", {"text": value}),
        lambda value: initialize({"experimental": {"x": {"y": value}}}),
        lambda value: post("subscriptions/listen", {"notifications": value}),
        lambda value: post("logging/setLevel", {"level": value}, sessions[0]),
    ]
    with connections(1) as [connection]:
        for spell, (item, step) in product(spellings, [(0, 20), ([0], 5), (nested, 1)]):
            for count in range(step, MAX_BODY, step):
                response = send(connection, spell([item] * count))
                if response.status == 413:
                    break
                assert b'"jsonrpc"' in response.read()
            assert_refused(response, 413, "max_decoded_bytes")


def check_everything_at_once(sessions):
    """Every connection sends the largest requests, one behind the other, and reads nothing."""
    many_fields = {f"h{number}": "" for number in range(240)}
    endless = {"count": 10**9, "padding": "x" * (MAX_BODY - 400)}
    echo = ("echo", {"text": "x" * (MAX_BODY - 300)})
    # Each request is first held back before its last byte, or before its body.
    for tool, holds_body in [(("stream", endless), False), (echo, False), (echo, True)]:
        with connections(MAX_CONNECTIONS) as opened:
            requests = []
            for connection, session in zip(opened, [None, *sessions[:3]] * 2, strict=True):
                headers, body = call(*tool, session)
                request = as_bytes((headers | many_fields, body))
                cut = -len(body) if holds_body else -1
                requests.append(request[cut:] + request * 4)
                connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
                connection.sock.sendall(request[:cut])
            time.sleep(0.5)
            for connection, request in zip(opened, requests, strict=True):
                with suppress(ConnectionError):
                    connection.sock.sendall(request)
            time.sleep(2)
        end_sessions(sessions[:3])
        sessions = sessions[3:] + fill_sessions()
    return sessions


def end_sessions(sessions):
    with connections(1) as [connection]:
        for session in sessions:
            connection.request("DELETE", "/mcp", headers={"mcp-session-id": session})
            connection.getresponse().read()


def main():
    report("ordinary use")
    sessions = fill_sessions()
    report("too many sessions: 503")
    check_calls_at_once(sessions)
    report(f"{MAX_CALLS} streams at once, and one call more: 503")
    check_connections()
    report(f"{MAX_CONNECTIONS} connections at once, and more: 503")
    check_sizes()
    report("too large or too deep: 413, 431, 400")
    check_costly_json(sessions)
    report("JSON that is costly to decode: 413")
    end_sessions(check_everything_at_once(sessions))
    assert fetch_result(call("echo", {"text": "alive"}))["content"][0]["text"] == "alive"

    memory = report("everything at once")
    for part in ["heap", "stack"]:
        used, size = memory[f"{part}_high_water"], memory[f"{part}_size"]
        print(f"{part}: at most {used / 1024:.1f} of {size / 1024:.0f} KiB")
    assert memory["heap_high_water"] + SPARE_HEAP <= memory["heap_size"], memory
    assert memory["stack_high_water"] < memory["stack_size"], memory


main()
