"""Refusing a message costs about as much as accepting one: in errors, passes and memory."""

import json
import tracemalloc
from contextlib import suppress

import pytest
from pydantic import TypeAdapter, ValidationError

from mcpgen import generated as mcp
from mcpgen.generated._runtime import codec, jsontext
from mcpgen.generated._runtime.client.peer_schemas import PeerSchema
from mcpgen.generated._runtime.error_messages import explain
from mcpgen.generated._runtime.protocol.peer_translation import PeerTranslator
from mcpgen.generated._runtime.session.schemas import RawSchema
from mcpgen.validating.capture import Capture
from mcpgen.validating.report import Report

MANY = 3000
OLDEST = mcp.REVISIONS[0]
TEXT = {"type": "text", "text": ""}
AUDIO = {"type": "audio", "data": "", "mimeType": ""}
KEYS = [f"key{n}" for n in range(MANY)]


def reply(**result):
    """Write a response, with a number too large for a float wherever 7.5 stands."""
    text = json.dumps({"jsonrpc": "2.0", "id": 1, "result": result})
    return text.replace("7.5", "1e999").encode()


def peak(work, *arguments):
    for _ in range(2):  # the first run builds the validators
        tracemalloc.start()
        with suppress(mcp.ProtocolError):
            work(*arguments)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return most


def findings(line, revision=None):
    return [found.fault for found in Report(Capture([line + b"\n"], None), revision)]


@pytest.fixture
def passes(monkeypatch):
    """Collect the models that are given a large message to read."""
    seen, validator_of = [], codec.validator_of

    class Counting:
        def __init__(self, model):
            self.model = model

        def validate_python(self, data, **options):
            if len(json.dumps(data, default=lambda _: None)) > MANY:
                seen.append(self.model)
            return validator_of(self.model).validate_python(data, **options)

    monkeypatch.setattr(codec, "validator_of", Counting)
    return seen


@pytest.mark.parametrize("revision", mcp.REVISIONS)
@pytest.mark.parametrize(
    ("valid", "invalid", "path"),
    [
        ({"content": [TEXT] * MANY}, {"content": [1] * 9 * MANY}, "content[0]"),
        (
            {"content": [], **dict.fromkeys(KEYS, 1.5)},
            {"content": [], **dict.fromkeys(KEYS, 7.5)},
            "key0",
        ),
        (
            {"content": [], "_meta": dict.fromkeys(KEYS, 1.5)},
            {"content": [], "_meta": dict.fromkeys(KEYS, 7.5)},
            "_meta.key0",
        ),
    ],
    ids=["items", "unknown members", "map"],
)
def test_decode_refuses_in_little_memory(revision, valid, invalid, path):
    def decode(line):
        mcp.CATALOG.module(revision).decode(line, sender="server", answers="tools/call")

    with pytest.raises(mcp.ProtocolError) as caught:
        decode(reply(**invalid))
    assert (caught.value.code, caught.value.path) == (-32602, f"result.{path}")
    assert peak(decode, reply(**invalid)) < 3 * peak(decode, reply(**valid))


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (mcp.SubscriptionFilter, {"resourceSubscriptions": [1] * MANY}),
        (mcp.InputRequiredResult, {"inputRequests": dict.fromkeys(KEYS, 1)}),
        (mcp.SamplingMessage, {"role": "user", "content": [1] * MANY}),
        (mcp.ElicitResult, {"action": "accept", "content": {"a": [1] * MANY}}),
    ],
)
def test_validation_stops_at_the_first_bad_item(model, data):
    with pytest.raises(ValidationError) as caught:
        model.model_validate(data)
    assert caught.value.error_count() < 20


def test_explain_reads_only_the_first_of_many_errors():
    value = [""] * 10 * MANY
    with pytest.raises(ValidationError) as caught:
        TypeAdapter(list[int]).validate_python(value, strict=True)
    assert explain(caught.value, value, "xs") == ("xs[0]", "must be a valid integer")
    assert peak(explain, caught.value, value) < peak(caught.value.errors) / 2


def test_broken_json_is_not_parsed_again(monkeypatch):
    monkeypatch.setattr(jsontext, "json", None)
    with pytest.raises(mcp.ProtocolError, match="Cannot read"):
        jsontext.parse(reply(content=[TEXT])[:-1] + b"x")


def test_a_session_does_not_try_every_revision(passes):
    interpreter = PeerTranslator(mcp._CATALOG, lambda _: None)
    with pytest.raises(mcp.ProtocolError, match=rf"content\[{MANY}\]"):
        interpreter.read_result("tools/call", {"content": [TEXT] * MANY + [1]}, OLDEST)
    assert len(passes) == 3


def test_a_session_still_accepts_what_only_a_revision_in_between_allows():
    interpreter = PeerTranslator(mcp._CATALOG, lambda _: None)
    link = {"type": "resource_link", "uri": "u", "name": "n", "icons": "its own"}
    _, revision = interpreter.read_result("tools/call", {"content": [link]}, OLDEST)
    assert revision == "2025-06-18"


def test_a_translation_stops_at_the_nearest_revision_that_fits(passes):
    messages = [{"role": "user", "content": c} for c in [TEXT] * MANY + [AUDIO]]
    request = {"jsonrpc": "2.0", "id": 1, "method": "sampling/createMessage"}
    request["params"] = {"maxTokens": 1, "messages": messages}
    with pytest.raises(mcp.TranslationError, match="needs 2025-03-26"):
        mcp.translate(request, source="2025-11-25", target=OLDEST, sender="server")
    assert len(passes) == 3


@pytest.mark.parametrize("revision", [OLDEST, None])
@pytest.mark.parametrize(
    "result",
    [
        {"content": [TEXT] * MANY + [1]},
        {"content": [TEXT] * MANY, "isError": 1},
        {"content": [], "list": [1.5] * MANY + [7.5]},
    ],
    ids=["last item", "beside the items", "not finite"],
)
def test_validate_reads_a_bad_message_once(passes, revision, result):
    assert [f.rule for f in findings(reply(**result), revision)] == ["invalid-shape"]
    assert len(passes) == 1


def test_validate_limits_each_rule_and_counts_the_rest():
    meta = {f"io.mcp/{key}": 1 for key in KEYS}
    content = [TEXT | {"annotations": None}] * 150
    faults = findings(reply(_meta=meta, content=content), "2025-06-18")
    assert [f.rule for f in faults].count("null-member") == 100
    assert [f.text for f in faults if f.rule == "too-many-faults"] == [
        f"{MANY - 100} more of `reserved-meta-key` are left out.",
        "50 more of `null-member` are left out.",
    ]


def test_validate_gives_up_on_a_batch_of_invalid_items():
    faults = findings(json.dumps([1] * MANY).encode(), "2025-03-26")
    assert len(faults) == 101
    assert f"the last {MANY - 100} items" in faults[-1].text


@pytest.mark.parametrize("kind", [RawSchema, PeerSchema])
@pytest.mark.parametrize("choice", ["anyOf", "oneOf"])
def test_a_schema_gathers_no_errors_under_a_choice(kind, choice):
    numbers = {"type": "array", "items": {"type": "integer"}}
    schema = kind({choice: [{"type": "null"}, numbers]})
    assert schema.fault([1], "x") is None
    assert schema.fault([""], "x").startswith("x: the array is")
    assert peak(schema.fault, [""] * MANY, "x") < 10 * MANY
