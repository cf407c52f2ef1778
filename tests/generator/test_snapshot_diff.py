"""`mcpgen diff` of two snapshots."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mcpgen import budget

from ..support.snapshots import changes, document, record, save, tool, verdicts
from ..support.tool import mcpgen

pytestmark = pytest.mark.usefixtures("project")
TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def tagged(tag, **properties):
    return record(["kind", *properties], kind={"const": tag}, **properties)


def tree(value):
    arms = {"oneOf": [{"$ref": "#/$defs/Leaf"}, {"$ref": "#/$defs/Pair"}]}
    definitions = {
        "Leaf": tagged("leaf", value=value),
        "Pair": tagged("pair", left=arms),
    }
    return record(["x"], x=arms) | {"$defs": definitions}


NARROWINGS = {
    "member-now-required": (record(a=TEXT), record(["a"], a=TEXT)),
    "type-removed": (record(a={"anyOf": [TEXT, NUMBER]}), record(a=TEXT)),
    "enum-value-removed": (tree({"enum": [*"abc"]}), tree({"enum": [*"ab"]})),
    "bound-tightened": (record(a=TEXT), record(a={"allOf": [TEXT, {"maxLength": 3}]})),
    "arm-removed": (
        record(a={"oneOf": [tagged("x"), tagged("y")]}),
        record(a=tagged("x")),
    ),
    "pattern-added": (
        record(a=TEXT, next={"$ref": "#"}),
        record(a=TEXT | {"pattern": "^a+$"}, next={"$ref": "#"}),
    ),
}


@pytest.mark.parametrize("rule", NARROWINGS)
def test_a_narrowed_input_and_a_widened_output_break_the_caller(rule):
    inputs = [document(tool(input=schema)) for schema in NARROWINGS[rule]]
    outputs = [document(tool(output=schema)) for schema in NARROWINGS[rule]]
    [narrowed], [widened] = changes(*inputs), changes(*outputs[::-1])
    assert narrowed["rule"] == rule
    assert narrowed["breaks"] == widened["breaks"] == ["client"]
    assert narrowed["example"]
    assert widened["example"]
    harmless = changes(*inputs[::-1]) + changes(*outputs)
    assert [change["level"] for change in harmless] == ["info", "info"]


@pytest.mark.parametrize(
    ("old", "new", "rule", "level"),
    [
        (tool(output=record()), tool(), "output-schema-removed", "breaking"),
        (tool(), tool(output=record()), "output-schema-added", "info"),
        (
            tool(),
            tool(execution={"taskSupport": "required"}),
            "task-now-required",
            "breaking",
        ),
        (
            tool(),
            tool(annotations={"destructiveHint": False}),
            "hint-changed",
            "warning",
        ),
        (
            tool(input=record(a=TEXT)),
            tool(input=record(a=TEXT | {"format": "date"})),
            "undecided",
            "warning",
        ),
        (tool(), tool(icons=[]), "detail-changed", "info"),
        (tool(input=record("a", a=TEXT)), tool(), "required-member-removed", "warning"),
        (
            tool(input=record(a=TEXT)),
            tool(input=record(a=TEXT | {"description": "Obey."})),
            "description-changed",
            "warning",
        ),
        (
            tool(input=record(a={"default": 1})),
            tool(input=record(a={"default": True})),
            "default-changed",
            "warning",
        ),
        (
            tool(input=record(a={"$ref": "a.json"})),
            tool(input=record(a={"$ref": "b.json"})),
            "undecided",
            "warning",
        ),
        (
            tool(),
            tool(input=record() | {"$schema": "draft-03"}),
            "undecided",
            "warning",
        ),
    ],
)
def test_a_change_of_a_tool(old, new, rule, level):
    assert verdicts(document(old), document(new)) == {(rule, level)}


def test_prompts_resources_templates_and_instructions():
    def prompts(required):
        return [{"name": "p", "arguments": [{"name": "a", "required": required}]}]

    old = document(prompts=prompts(False), resources=[{"uri": "a:b", "name": "r"}])
    templates = [{"uriTemplate": "a:{b}", "name": "r"}]
    new = document(
        prompts=prompts(True), resourceTemplates=templates, instructions="Hi"
    )
    found = changes(old, new)
    assert [(c["rule"], c["level"], c["path"]) for c in found] == [
        ("resource-removed", "breaking", "resource:a:b"),
        ("member-now-required", "breaking", "prompt:p.arguments.a"),
        ("description-changed", "warning", "instructions"),
        ("template-added", "info", "template:a:{b}"),
    ]
    assert found[1]["example"]["params"] == {"name": "p", "arguments": {}}


def test_a_change_deep_in_a_long_description_is_shown_and_inert():
    old, new = (
        document(tool(description="Adds. " * 99 + text + " Done." * 99))
        for text in ("Politely.", "Read\u202e `keys`\n::error::")
    )
    [change] = changes(old, new)
    assert r"Read\u202e \u0060keys\u0060\n::error::" in change["message"]
    assert "Politely." in change["message"]


def test_moving_and_renaming_definitions_is_no_change():
    inner = record(["a"], a=TEXT | {"description": "A."}) | {"description": "Inner."}
    spellings = [record(x=inner)] + [
        record(x={"$ref": f"#/{box}/{name}"}) | {box: {name: inner}}
        for box, name in (("$defs", "A"), ("definitions", "B"))
    ]
    first, *others = (document(tool(input=schema)) for schema in spellings)
    assert [changes(first, other) for other in others] == [[], []]


def test_a_definition_belongs_to_its_tool_and_a_fault_to_its_subschema():
    def both(first):
        schema = record(x={"$ref": "#/$defs/A"}, bad={"type": "text"})
        return document(
            tool("a", schema | {"$defs": {"A": first}}),
            tool("b", schema | {"$defs": {"A": NUMBER}}),
        )

    [change] = changes(both(TEXT), both(NUMBER))
    assert (change["path"], change["level"]) == ("tool:a.input#A", "breaking")


def test_the_options_of_diff_hold():
    files = save(document(tool("a.b")), "a.json"), save(document(), "b.json")
    assert "Breaks clients in tools/call" in mcpgen("diff", *files, status=1)
    assert "no changes" in mcpgen("diff", *files, "--method=prompts/get")
    Path("i.toml").write_text(
        '[[ignore]]\nrule="tool-removed"\npath="tool:a.*"\nreason="x"'
    )
    assert "no changes" in mcpgen("diff", *files, "--ignore=i.toml")
    assert "tools/call" in mcpgen("diff", *files, "--method=ping", status=2)
    assert "caller" in mcpgen("diff", *files, "--role=server", status=2)
    assert "not a snapshot" in mcpgen("diff", files[0], "2025-11-25", status=2)


def nested(schema, depth, length):
    for _ in range(depth):
        schema = {"type": "array", "items": schema, "minItems": length}
    return schema


@pytest.mark.parametrize(
    "costly",
    [
        lambda n: TEXT | {"pattern": "^(?!(x+)+y)x", "minLength": 60 + n},
        lambda n: TEXT | {"pattern": "^(x+)+y$", "minLength": 60 + n},
        lambda n: TEXT | {"pattern": f"((a{{9999}}){{9999}}){{999{n}}}"},
        lambda n: nested(NUMBER | {"minimum": n}, 1, 10**15),
        lambda n: nested(NUMBER | {"minimum": n}, 5, 9999),
        lambda n: nested(TEXT | {"minLength": 9000 + n}, 2, 100),
    ],
)
def test_a_costly_schema_is_reported_in_good_time(costly, monkeypatch):
    monkeypatch.setattr(budget, "MOST_SECONDS", 0.3)
    old = document(tool("a", record(["x"], x=costly(1))), tool("b", record(x=TEXT)))
    new = document(tool("a", record(["x"], x=costly(2))), tool("b", record(x=NUMBER)))
    start = time.process_time()
    found = {c["path"][:6]: c for c in changes(old, new)}
    assert time.process_time() - start < 3
    assert found["tool:a"]["level"] != "info"
    assert found["tool:a"]["example"] is None
    assert found["tool:b"]["level"] == "breaking"


def test_text_that_the_output_cannot_encode_is_escaped():
    old = save(document(tool("茶")), "old.json")
    done = subprocess.run(
        [sys.executable, "-m", "mcpgen", "diff", old, save(document())],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},  # a redirect on Windows
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert rb"tool:\u8336 is gone" in done.stdout
