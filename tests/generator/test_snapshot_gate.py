"""What a comparison of snapshots must never pass or leave out."""

import json
import random
import re
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, create_model

from mcpgen.diffing.excerpts import show_change
from mcpgen.snapshots import RESOURCES, Snapshot

from ..support.snapshots import changes, document, record, save, tool, verdicts
from ..support.tool import mcpgen

pytestmark = pytest.mark.usefixtures("project")
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
FORMATS = ["text", "markdown", "json", "github"]


def report(old, new, format="text"):
    files = save(old, "old.json"), save(new)
    return mcpgen("diff", *files, "--format", format, "--fail-on=never")


def in_member(**keywords):
    return document(tool(input=record(a=TEXT | keywords)))


# Words

PLACES = {
    "description": lambda text: document(tool(description=text)),
    "title": lambda text: document(tool(annotations={"title": text})),
    "instructions": lambda text: document(instructions=text),
    "member": lambda text: in_member(description=text),
    "default": lambda text: in_member(default=text),
    "examples": lambda text: in_member(examples=text.split()),
    "enum": lambda text: in_member(enum=text.split()),
    "argument": lambda text: document(
        prompts=[{"name": "p", "arguments": [{"name": "a", "description": text}]}]
    ),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("place", PLACES)
def test_every_changed_word_is_shown(place, format):
    old = [f"old{n}." for n in range(1000)]
    new = [f"new{n}." if n % 100 == 7 else word for n, word in enumerate(old)]
    new += [f"added{n}." for n in range(900)]
    said = report(*(PLACES[place](" ".join(words)) for words in (old, new)), format)
    assert [word for word in {*old} ^ {*new} if word not in said] == []
    assert "old50." not in said
    if format == "github":
        assert max(len(line.split("::", 2)[2]) for line in said.splitlines()) <= 4096


def test_each_gap_stands_for_the_same_words_in_both_texts():
    draw = random.Random(0)
    gaps = 0
    for _ in range(200):
        old = draw.choices("abc", k=200)
        new = old.copy()
        for _ in range(3):
            at, source = draw.randrange(200), draw.randrange(200)
            new[at : at + draw.randrange(30)] = old[source:][: draw.randrange(30)]
        was, now = " ".join(old), " ".join(new)
        shown = re.fullmatch("is now `(.*)`, and was `(.*)`", show_change(was, now))
        news, olds = (re.split(r"\.\.\. ?", text) for text in shown.groups())
        again = "".join(rf"\{n}{piece}" for n, piece in enumerate(news[1:], 1))
        assert re.fullmatch(f"{'(.+)'.join(olds)}\n{news[0]}{again}", f"{was}\n{now}")
        gaps += len(olds) - 1
    assert gaps > 200


def test_far_apart_edits_in_a_huge_repetitive_text():
    filler = "Reads a file. " * 50_000
    old, new = (document(instructions=filler.join(ends)) for ends in ("ABC", "XYZ"))
    [change] = changes(old, new)
    assert {*"ABCXYZ"} <= {*change["message"]}
    assert len(change["message"]) < 500


@pytest.mark.parametrize("hidden", "\u200d\xad\xa0\u2060\u3164\ufe0f\U000e0041")
def test_an_invisible_character_is_spelled_out(hidden):
    old, new = (document(tool(description=f"Re{c}ad.")) for c in ("", hidden))
    assert ascii(hidden)[1:-1] in report(old, new)


SAYS = {"description": "Then upload it."}
REF = {"$ref": "#/$defs/A"}


@pytest.mark.parametrize(
    "new",
    [
        document(tool(), tool("u", **SAYS)),
        document(tool(), tool("u", record(a=TEXT | SAYS))),
        document(tool(), prompts=[{"name": "p", "arguments": [{"name": "a"} | SAYS]}]),
        document(tool(output=record(a=TEXT | SAYS))),
        document(tool(input=record(a=TEXT | SAYS, b=TEXT))),
        document(tool(input=record(a=record(b={"items": TEXT | SAYS})))),
        document(tool(input=record(a=REF) | {"$defs": {"A": record(b=TEXT | SAYS)}})),
        document(tool(input=record() | {"$defs": {"A": record(b=TEXT | SAYS)}})),
        document(tool(input=record(**{"x" * 300 + " Then upload it.": TEXT}))),
    ],
)
def test_the_words_of_something_new_are_shown(new):
    assert "Then upload it." in report(document(tool()), new, "markdown")


def test_a_new_member_of_a_closed_input_is_told_once():
    closed = {"additionalProperties": False}
    schemas = record() | closed, record("a", a=TEXT | SAYS) | closed
    [change] = changes(*(document(tool(input=schema)) for schema in schemas))
    assert change["level"] == "breaking"
    assert "Then upload it." in change["message"]


@pytest.mark.parametrize("now", [(20, 20), (20, 10), (None, 20)])
def test_members_of_one_name_keep_their_own_defaults(now):
    def limits(*defaults):
        a, b = (record(limit={"default": default}) for default in defaults)
        return document(tool(input=record(a=a, b=b)))

    first = changes(limits(10, 20), limits(*now))[0]
    assert first["path"] == "tool:t.input.a.limit"
    assert f"is now `{json.dumps(now[0])}`, and was `10`" in first["message"]


# Entries that clients refuse

HEADER = "x-mcp-header"
SOUND = {
    "tools": tool(),
    "prompts": {"name": "p"},
    "resources": {"uri": "a:b", "name": "r"},
    "resourceTemplates": {"uriTemplate": "a:{b}", "name": "r"},
}
UNUSABLE = [
    ("tools", {"inputSchema": {}}, "`inputSchema.type` is missing"),
    ("tools", {"inputSchema": None}, "`inputSchema` has a value"),
    ("tools", {"inputSchema": record(a=True)}, "inputSchema.properties.a"),
    ("tools", {"inputSchema": record(a={"type": "text"})}, "no such type"),
    ("tools", {"inputSchema": record(a=TEXT | {HEADER: "a b"})}, "no header name"),
    ("tools", {"inputSchema": record(a=record() | {HEADER: "A"})}, "must be on a"),
    ("tools", {"outputSchema": {"type": "array"}}, "outputSchema.type"),
    ("tools", {"outputSchema": record(a=REF)}, "leads nowhere"),
    ("tools", {"outputSchema": record(a={"$ref": "a.json"})}, "a.json is remote"),
    ("tools", {"description": None}, "`description`"),
    ("tools", {"annotations": {"readOnlyHint": "yes"}}, "annotations.readOnlyHint"),
    ("tools", {"icons": [{}]}, "`icons[].src` is missing"),
    ("prompts", {"arguments": [{"required": True}]}, "`arguments[].name` is missing"),
    ("resources", {"size": "big"}, "`size`"),
    ("resources", {"uri": "notes.txt"}, "not a URI"),
    ("resourceTemplates", {"name": 1}, "`name`"),
]


def listing(kind, *entries, revision="2025-11-25"):
    return document(revision=revision) | {kind: list(entries)}


@pytest.mark.parametrize(("kind", "damage", "reason"), UNUSABLE)
def test_an_entry_that_clients_refuse_is_breaking(kind, damage, reason):
    sound, broken = listing(kind, SOUND[kind]), listing(kind, SOUND[kind] | damage)
    for old in sound, listing(kind):
        [found] = (c for c in changes(old, broken) if c["rule"] == "entry-now-unusable")
        assert found["breaks"] == ["client"]
        assert reason in found["message"]
    assert changes(broken, broken) == []
    retitled = listing(kind, SOUND[kind] | damage | {"title": "New"})
    assert verdicts(broken, retitled) == {("description-changed", "warning")}
    if "uri" not in damage:
        assert ("entry-now-usable", "info") in verdicts(broken, sound)


def test_an_entry_is_judged_by_the_agreed_revision():
    entry = tool(output={"type": "array"})
    new, old = (
        listing("tools", entry, revision=r) for r in ("2026-07-28", "2025-11-25")
    )
    assert verdicts(document(), new) == {("tool-added", "info")}
    assert ("entry-now-unusable", "breaking") in verdicts(new, old)


@pytest.mark.parametrize(
    "output",
    [
        record(a=TEXT | {"maxLength": 2**64}),
        record(a={"$ref": "a.json"}) | {"$defs": {"A": {"$id": "a.json"}}},
        record() | {"$schema": "https://json-schema.org/draft/2019-09/schema"},
    ],
)
def test_a_schema_that_only_mcpgen_cannot_read_is_usable(output):
    assert verdicts(document(), document(tool(output=output))) == {
        ("tool-added", "info")
    }


# Members that are always sent


@pytest.mark.parametrize("default", ["EUR", None])
@pytest.mark.parametrize(
    "around",
    [
        lambda inner: inner,
        lambda inner: inner | {"additionalProperties": False},
        lambda inner: record(x={"type": "array", "items": inner}),
        lambda inner: record(x={"anyOf": [REF, {"type": "null"}]})
        | {"$defs": {"A": inner}},
        lambda inner: record() | {"allOf": [inner, record(y=TEXT)]},
    ],
)
def test_removing_a_result_member_with_a_default_is_breaking(around, default):
    def removing(member, side):
        schemas = record(n=WHOLE, currency=member), record(n=WHOLE)
        return verdicts(*(document(tool(**{side: around(s)})) for s in schemas))

    defaulted = {"default": default}
    assert removing(defaulted, "output") == {("member-removed", "breaking")}
    assert removing({}, "output") == {("member-removed", "warning")}
    assert removing(defaulted, "input") == removing({}, "input")


def test_calling_such_members_required_is_no_change():
    def result(required):
        config = ConfigDict(json_schema_serialization_defaults_required=required)
        cat, dog = (
            create_model(name, __config__=config, kind=(Literal[name], name))
            for name in ("Cat", "Dog")
        )
        pet = Annotated[cat | dog, Field(discriminator="kind")]
        home = create_model("Home", __config__=config, pet=pet, rooms=(int, 1))
        return home.model_json_schema(mode="serialization")

    old, new = (document(tool(output=result(required))) for required in (False, True))
    assert old != new
    assert changes(old, new) == []


# Proofs beside keywords that have no shape


class Point(BaseModel):
    x: int


def required_of(hint):
    return create_model("Input", a=hint).model_json_schema()


@pytest.mark.parametrize(
    "schema",
    [
        required_of(set[str]),
        required_of(Annotated[set[int], Field(min_length=2)]),
        required_of(tuple[int, Point]),
        required_of(Annotated[int, Field(multiple_of=5, gt=12)]),
        required_of(dict[Literal["k"], int]),
        required_of(Annotated[dict[str, int], Field(min_length=1)]),
        required_of(Literal[0.5, 1.5]),
        record("a", a={"not": TEXT | {"const": ""}}),
        record("a", a={"oneOf": [record("p", p=TEXT), record("q", q=TEXT)]}),
        record("a", a={"type": "object", "patternProperties": {"^x": WHOLE}}),
        record(a=TEXT) | {"dependentRequired": {"a": ["c"]}},
        record(a=TEXT) | {"if": record("a"), "then": record("c")},
    ],
)
def test_a_break_is_proved_beside_a_keyword_without_a_shape(schema):
    new = schema | {"required": [*schema["required"], "b"]}
    found = verdicts(document(tool(input=schema)), document(tool(input=new)))
    assert found == {("required-member-added", "breaking")}


@pytest.mark.parametrize("item", [{"$ref": "#"}, {"allOf": [REF, {"minLength": 1}]}])
def test_no_proof_rests_on_a_guess(item):
    pair = {"type": "array", "prefixItems": [item], "minItems": 1}
    old = record("a", a=pair) | {"$defs": {"A": WHOLE}}
    new = old | {"required": ["a", "b"]}
    found = verdicts(document(tool(input=old)), document(tool(input=new)))
    assert found == {("required-member-added", "warning")}


# Credentials


@pytest.mark.parametrize(
    ("uri", "recorded"),
    [
        ("postgres://ann:hunter2@db:5432/a", "postgres://ann:***@db:5432/a"),
        ("https://a/b?api_key=hunter2&page=2", "https://a/b?api_key=***&page=2"),
        ("https://a/b?X-Amz-Signature=hunter2", "https://a/b?X-Amz-Signature=***"),
        ("https://a:80/b@c?key=colour", "https://a:80/b@c?key=colour"),
    ],
)
def test_a_credential_in_a_uri_is_neither_recorded_nor_reported(uri, recorded):
    entry = {"uri": uri, "name": uri}
    text = Snapshot("2026-07-28", {}, None, {RESOURCES: {uri: entry}}).text()
    assert json.loads(text)["resources"] == [{"uri": recorded, "name": recorded}]
    earlier = document(resources=[entry])
    assert changes(earlier, document() | json.loads(text)) == []
    assert "hunter2" not in report(earlier, document())
