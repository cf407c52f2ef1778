"""Every definition of every revision, against `jsonschema` on the published schema."""

import copy
import json

import pytest
from pydantic import TypeAdapter, ValidationError

from mcpgen import generated

from ..support import spec
from ..support.instances import Instances

ASSUMED = ("resultType", "ttlMs", "cacheScope")


def tolerant(document):
    """Return the schema with the documented tolerances spelled out."""

    def loosen(node):
        for child in [*node.get("anyOf", []), *node.get("allOf", [])]:
            if child.keys() == {"required"}:
                child["properties"] = {child["required"][0]: {"not": {"type": "null"}}}
            else:
                loosen(child)
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict):
                loosen(node[key])
        for name, member in node.get("properties", {}).items():
            loosen(member)
            if name not in node.get("required", []):
                node["properties"][name] = {"anyOf": [member, {"type": "null"}]}
            elif name in ASSUMED and "const" not in member:
                node["required"].remove(name)
                member.pop("minimum", None)

    document = copy.deepcopy(document)
    for definition in spec.definitions(document).values():
        loosen(definition)
    return document


@pytest.mark.parametrize("date", spec.DATES)
def test_models_accept_what_the_published_schema_accepts(date):
    document = spec.corrected(date)
    exact, lenient = spec.Judge(document), spec.Judge(tolerant(document))
    instances, module = Instances(document, date), generated.CATALOG.module(date)
    refused = 0
    for name in spec.definitions(document):
        adapter = TypeAdapter(getattr(module, name))
        for _ in range(6):
            value = instances.of(name)
            assert exact.accepts(name, value), (name, value)
            for model in adapter.validate_python(value), adapter.validate_json(
                json.dumps(value)
            ):
                assert spec.same_json(json.loads(adapter.dump_json(model)), value), name
            for changed in instances.broken(value, 8):
                if lenient.accepts(name, changed):
                    written = adapter.dump_json(adapter.validate_python(changed))
                    assert exact.accepts(name, json.loads(written)), (name, changed)
                    continue
                refused += 1
                with pytest.raises(ValidationError):
                    adapter.validate_python(changed)
                with pytest.raises(ValidationError):
                    adapter.validate_json(json.dumps(changed))
    assert refused > 1000


@pytest.mark.parametrize("date", spec.DATES)
def test_decode_agrees_with_the_schema_and_names_each_fault(date):
    document = spec.corrected(date)
    lenient, instances = spec.Judge(tolerant(document)), Instances(document, date)
    module = generated.CATALOG.module(date)
    for row in module.METHODS.values():
        name, sender = row.message.__name__, row.senders[0]
        for _ in range(0 if row.embedded else 5):
            message = instances.of(name) | {"jsonrpc": "2.0"}
            message |= {"id": 4} if row.kind == "request" else {}
            decoded = module.decode(json.dumps(message), sender=sender)
            assert type(decoded) is row.message
            assert spec.same_json(json.loads(module.encode(decoded)), message)
            for params in instances.broken(message.get("params", {}), 10):
                line = json.dumps(message | {"params": params})
                if lenient.accepts(name, json.loads(line)):
                    module.decode(line, sender=sender)
                    continue
                with pytest.raises(generated.ProtocolError, match=": params") as caught:
                    module.decode(line, sender=sender)
                assert (caught.value.code, caught.value.id) == (
                    -32602,
                    message.get("id"),
                )


def test_official_examples_round_trip():
    folder = spec.path("schema/2026-07-28/examples")
    judge = spec.Judge(spec.corrected("2026-07-28"))
    valid = 0
    for path in folder.glob("*/*.json"):
        value = json.loads(path.read_bytes())
        if judge.accepts(path.parent.name, value):
            adapter = TypeAdapter(getattr(generated.v2026_07_28, path.parent.name))
            written = adapter.dump_json(adapter.validate_json(path.read_bytes()))
            assert spec.same_json(json.loads(written), value), path
            valid += 1
    assert valid == 128


@pytest.mark.parametrize("date", spec.DATES)
def test_tables_equal_the_reference(date):
    table = [
        {
            "method": method,
            "sender": list(row.senders),
            "kind": row.kind,
            "definition": row.message.__name__,
            "results": list(row.results),
        }
        for method, row in generated.CATALOG.module(date).METHODS.items()
    ]
    module, expected = generated.CATALOG.module(date), spec.read("methods.json")[date]
    for row in expected:
        row["results"] = [getattr(module, name) for name in row["results"]]
    assert table == expected


def test_field_cases_decode_as_they_should():
    lines = (
        spec.path("../cases/messages.jsonl").read_text(encoding="utf-8").splitlines()
    )
    assert lines
    for case in map(json.loads, lines):
        module = generated.CATALOG.module(case["revision"])
        context = {"sender": case["sender"], "answers": case["method"]}
        if case["decode"] == "reject":
            with pytest.raises(generated.ProtocolError) as caught:
                module.decode(case["wire"], **context)
            assert caught.value.code == case.get("code", caught.value.code), case[
                "name"
            ]
            continue
        for wire in case["wire"], case["wire"].encode():
            written = json.loads(module.encode(module.decode(wire, **context)))
            if case["unchanged"]:
                assert spec.same_json(written, json.loads(case["wire"].encode())), case
