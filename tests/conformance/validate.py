"""Checks what fixture-server sends against each revision's schema.

Usage: validate.py URL SCHEMAS

It speaks plain HTTP, since a client library would hide or mend what came over the wire. An object
may have only the members that its definition names, so that a newer revision's cannot slip through.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for

STATELESS = "2026-07-28"
REVISIONS = ["2025-03-26", "2025-06-18", "2025-11-25", STATELESS]
INFO = {"name": "validate", "version": "1.0.0"}
CAPABILITIES = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}
WATCHED = "test://watched-resource"

RESULTS = {
    "initialize": "InitializeResult",
    "server/discover": "DiscoverResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
    "prompts/list": "ListPromptsResult",
    "prompts/get": "GetPromptResult",
    "resources/list": "ListResourcesResult",
    "resources/templates/list": "ListResourceTemplatesResult",
    "resources/read": "ReadResourceResult",
    "completion/complete": "CompleteResult",
}
MESSAGES = {
    "elicitation/create": "ElicitRequest",
    "sampling/createMessage": "CreateMessageRequest",
    "roots/list": "ListRootsRequest",
    "notifications/progress": "ProgressNotification",
    "notifications/message": "LoggingMessageNotification",
    "notifications/tools/list_changed": "ToolListChangedNotification",
    "notifications/prompts/list_changed": "PromptListChangedNotification",
    "notifications/resources/updated": "ResourceUpdatedNotification",
    "notifications/subscriptions/acknowledged": "SubscriptionsAcknowledgedNotification",
}
ERRORS = {
    -32020: "HeaderMismatchError",
    -32021: "MissingRequiredClientCapabilityError",
    -32022: "UnsupportedProtocolVersionError",
}
# These hold JSON Schemas or members of the sender's choosing, or are a part of something larger.
OPEN = {"inputSchema", "outputSchema", "_meta", "data", "allOf", "Result", "Error"}
SAMPLES = {"array": [], "string": "test://sample", "integer": 2, "number": 1.5, "boolean": True}


def close(schema, name=""):
    """Forbids the members that a definition does not name."""
    if name in OPEN or name.startswith("JSONRPC") or name.endswith("MetaObject"):
        return
    if isinstance(schema, list):
        for child in schema:
            close(child)
    elif isinstance(schema, dict):
        if schema.get("type") == "object" and schema.get("properties"):
            schema.setdefault("additionalProperties", False)
        for key, child in schema.items():
            close(child, key)


def fill(schema):
    """Values for the fields that an object's schema requires."""
    fields = schema.get("properties", {})
    return {name: SAMPLES[fields[name]["type"]] for name in schema.get("required", [])}


def answer(question):
    match question["method"], question.get("params"):
        case "roots/list", _:
            return {"roots": [{"uri": "file:///project"}]}
        case "sampling/createMessage", _:
            return {"role": "assistant", "model": "none", "content": {"type": "text", "text": "Hi"}}
        case _, {"requestedSchema": schema}:
            return {"action": "accept", "content": fill(schema)}
    return {"action": "accept"}


class Peer:
    """A client of one revision that validates each message that it gets."""

    def __init__(self, url, schemas, revision):
        self.url, self.revision, self.is_stateless = url, revision, revision == STATELESS
        self.schema = json.loads((schemas / revision / "schema.json").read_text("utf-8"))
        self.section = "$defs" if "$defs" in self.schema else "definitions"
        close(self.schema[self.section])
        self.headers = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": revision,
        }
        self.opener = build_opener(ProxyHandler({}))
        self.seen = Counter()
        self.last_id = 0

    def validate(self, definition, value):
        schema = {**self.schema, "$ref": f"#/{self.section}/{definition}"}
        if error := best_match(validator_for(schema)(schema).iter_errors(value)):
            sys.exit(f"{self.revision}: bad {definition}: {error.message}\n{json.dumps(value)}")
        self.seen[definition] += 1

    def check(self, message, method):
        self.validate("JSONRPCMessage", message)
        if "method" in message:
            definition = MESSAGES[message["method"]]
            # The oldest schemas define these without their envelope.
            named = self.schema[self.section][definition]["properties"]
            envelope = {"jsonrpc", "id"} - named.keys()
            self.validate(definition, {key: message[key] for key in message.keys() - envelope})
        elif "error" in message:
            self.seen["error"] += 1
            if self.is_stateless and message["error"]["code"] in ERRORS:
                self.validate(ERRORS[message["error"]["code"]], message)
        elif message["result"].get("resultType") == "input_required":
            self.validate("InputRequiredResult", message["result"])
            for question in message["result"]["inputRequests"].values():
                self.validate(MESSAGES[question["method"]], question)
        else:
            self.validate(RESULTS.get(method, "EmptyResult"), message["result"])
        return message

    def open(self, message=None, headers=None):
        body = message and json.dumps({"jsonrpc": "2.0", **message}).encode()
        request = Request(self.url, body, self.headers | (headers or {}))
        try:
            return self.opener.open(request, timeout=30)
        except HTTPError as refusal:
            return refusal

    def messages(self, response, method=None):
        """Yields a response's messages, and follows a stream that the server lets go of."""
        if response.headers.get_content_type() == "application/json":
            yield self.check(json.load(response), method)
            return
        last_id = None
        for line in response:
            field, _, value = (part.strip() for part in line.decode().partition(":"))
            if field == "id":
                last_id = value
            elif field == "data" and value:
                yield self.check(json.loads(value), method)
        assert last_id, "the stream ended early"
        yield from self.messages(self.open(None, {"Last-Event-ID": last_id}), method)

    def send(self, method, params, headers=None, **overrides):
        self.last_id += 1
        meta, mirrored = {"progressToken": self.last_id}, {}
        if self.is_stateless:
            known = {"protocolVersion": self.revision, "clientCapabilities": CAPABILITIES}
            known |= {"clientInfo": INFO, "logLevel": "debug", **overrides}
            meta |= {f"io.modelcontextprotocol/{key}": value for key, value in known.items()}
            mirrored["Mcp-Method"] = method
            if name := params.get("name") or params.get("uri"):
                mirrored["Mcp-Name"] = name
            if region := params.get("arguments", {}).get("region"):
                mirrored["Mcp-Param-Region"] = region
        message = {"id": self.last_id, "method": method, "params": {**params, "_meta": meta}}
        response = self.open(message, mirrored | (headers or {}))
        if session := response.headers["Mcp-Session-Id"]:
            self.headers["Mcp-Session-Id"] = session
        return self.messages(response, method)

    def request(self, method, params=None, **options):
        """Gives the final response, after answering every question."""
        for message in self.send(method, params or {}, **options):
            if questions := message.get("result", {}).get("inputRequests"):
                answers = {key: answer(question) for key, question in questions.items()}
                state = message["result"]["requestState"]
                retry = params | {"inputResponses": answers, "requestState": state}
                return self.request(method, retry)
            if "method" not in message:
                return message
            if "id" in message:
                self.open({"id": message["id"], "result": answer(message)})
        raise AssertionError(f"{method} got no response")

    def result(self, method, **params):
        response = self.request(method, params)
        assert "result" in response, response
        return response["result"]

    def refused(self, code, method, params=None, **options):
        response = self.request(method, params, **options)
        assert response.get("error", {}).get("code") == code, response


def greet(peer):
    if peer.is_stateless:
        peer.result("server/discover")
        return
    hello = {"protocolVersion": peer.revision, "capabilities": CAPABILITIES, "clientInfo": INFO}
    assert peer.result("initialize", **hello)["protocolVersion"] == peer.revision
    peer.open({"method": "notifications/initialized"})
    peer.result("logging/setLevel", level="debug")
    peer.result("ping")


def use_everything(peer):
    for tool in peer.result("tools/list")["tools"]:
        params = {"name": tool["name"], "arguments": fill(tool["inputSchema"])}
        result = peer.request("tools/call", params).get("result", {})
        if schema := tool.get("outputSchema"):
            validator_for(schema)(schema).validate(result["structuredContent"])
    for prompt in peer.result("prompts/list")["prompts"]:
        arguments = {each["name"]: SAMPLES["string"] for each in prompt.get("arguments", [])}
        peer.request("prompts/get", {"name": prompt["name"], "arguments": arguments})
    for resource in peer.result("resources/list")["resources"]:
        peer.result("resources/read", uri=resource["uri"])
    for template in peer.result("resources/templates/list")["resourceTemplates"]:
        peer.result("resources/read", uri=template["uriTemplate"].replace("{id}", "7"))
    reference = {"type": "ref/prompt", "name": "test_prompt_with_arguments"}
    peer.result("completion/complete", ref=reference, argument={"name": "arg1", "value": "par"})


def hear_changes(peer):
    if peer.is_stateless:
        wanted = {"toolsListChanged": True, "promptsListChanged": True}
        wanted["resourceSubscriptions"] = [WATCHED]
        changes = peer.send("subscriptions/listen", {"notifications": wanted})
    else:
        peer.result("resources/subscribe", uri=WATCHED)
        changes = peer.messages(peer.open())
    peer.result("tools/call", name="test_trigger_tool_change")
    peer.result("tools/call", name="test_trigger_prompt_change")
    peer.result("tools/call", name="touch", arguments={"uri": WATCHED})
    awaited = {"tools/list_changed", "prompts/list_changed", "resources/updated"}
    while awaited:
        awaited.discard(next(changes)["method"].removeprefix("notifications/"))


def provoke_errors(peer):
    peer.refused(-32601, "no/such")
    peer.refused(-32602, "tools/call", {"name": "no_such"})
    peer.refused(-32603, "tools/call", {"name": "panic"})
    peer.refused(-32602 if peer.is_stateless else -32002, "resources/read", {"uri": "test://no"})
    if peer.is_stateless:
        peer.refused(-32020, "tools/list", headers={"Mcp-Method": "ping"})
        peer.refused(-32021, "tools/call", {"name": "confirm"}, clientCapabilities={})
        future = {"MCP-Protocol-Version": "2999-01-01"}
        peer.refused(-32022, "tools/list", headers=future, protocolVersion="2999-01-01")
    else:
        peer.headers["Mcp-Session-Id"] = "unknown"
        peer.refused(-32600, "ping")


def main(url, schemas):
    for revision in REVISIONS:
        peer = Peer(url, Path(schemas), revision)
        for step in greet, use_everything, hear_changes, provoke_errors:
            step(peer)
        expected = {*RESULTS.values(), *MESSAGES.values()} & peer.schema[peer.section].keys()
        assert expected <= peer.seen.keys(), f"never sent: {expected - peer.seen.keys()}"
        print(f"{revision}: {peer.seen['JSONRPCMessage']} messages fit the schema")


main(*sys.argv[1:])
