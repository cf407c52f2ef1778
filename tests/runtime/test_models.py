import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel, TypeAdapter, ValidationError

from mcpgen import generated as mcp
from mcpgen.generated import v2024_11_05 as oldest
from mcpgen.generated import v2025_11_25 as v
from mcpgen.generated._runtime import jsontext
from mcpgen.names import MODEL_ATTRIBUTES

from ..support import spec, tool

TASK = {"taskId": "t", "status": "working", "createdAt": "", "lastUpdatedAt": ""}


def wire(model):
    return json.loads(model.model_dump_json())


def test_constructors_fill_in_constants_and_hints():
    assert wire(mcp.TextContent(text="hi")) == {"type": "text", "text": "hi"}
    assert wire(mcp.ListToolsResult(tools=[])) == {
        "resultType": "complete",
        "tools": [],
        "ttlMs": 0,
        "cacheScope": "private",
    }
    assert mcp.InputRequiredResult(request_state="s").result_type == "input_required"
    assert wire(oldest.PingRequest(id=1)) == {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "ping",
    }


def test_the_wire_must_spell_constants_out():
    with pytest.raises(ValidationError, match="type"):
        v.TextContent.model_validate({"text": "hi"})


def test_an_optional_constant_is_not_invented_on_the_wire():
    form = {"message": "", "requestedSchema": {"type": "object", "properties": {}}}
    assert wire(v.ElicitRequestFormParams.model_validate(form)) == form


def test_python_names_are_stray_members_on_the_wire():
    value = {
        "content": [],
        "is_error": "no",
        "meta": 1,
        "_meta": {"a": None},
        "x": None,
    }
    result = v.CallToolResult.model_validate_json(json.dumps(value))
    assert (result.is_error, result.meta) == (None, {"a": None})
    assert wire(result) == value
    assert wire(v.CallToolResult(content=[], is_error=True))["isError"] is True


@pytest.mark.parametrize("size", ["5", True, 1.5, float("inf"), [5]])
def test_what_is_no_integer(size):
    with pytest.raises(ValidationError, match="integer"):
        v.Resource(uri="u", name="n", size=size)


@pytest.mark.parametrize(
    ("size", "read"), [(12.0, 12), (10**40, 10**40), (1e20, 10**20)]
)
def test_what_is_an_integer(size, read):
    assert spec.same_json(wire(v.Resource(uri="u", name="n", size=size))["size"], read)


@pytest.mark.parametrize("progress", [50, 50.0])
def test_a_number_keeps_its_spelling(progress):
    params = v.ProgressNotificationParams(progress_token=1, progress=progress)
    assert spec.same_json(wire(params)["progress"], progress)


def test_null_is_kept_where_it_is_data():
    assert wire(v.Task.model_validate(TASK | {"ttl": None}))["ttl"] is None
    assert (
        wire(mcp.CallToolResult(content=[], structured_content=None))[
            "structuredContent"
        ]
        is None
    )
    absent = mcp.CallToolResult(content=[])
    assert absent.structured_content is mcp.MISSING
    assert "structuredContent" not in wire(absent)


def test_tolerances():
    read = mcp.ListToolsResult.model_validate(
        {"tools": [], "nextCursor": None, "ttlMs": -5}
    )
    assert wire(read) == wire(mcp.ListToolsResult(tools=[]))
    cut = v.TextContent.model_validate_json(r'{"type":"text","text":"cut \ud83c"}')
    assert cut.text == wire(v.TextContent(text="cut \ud83c"))["text"] == "cut \ufffd"


@pytest.mark.parametrize(
    "number", ["NaN", "Infinity", "-Infinity", "1e400", "9" * 400 + ".0"]
)
@pytest.mark.parametrize("place", ['"progress":%s', '"progress":1,"x":[{"y":%s}]'])
def test_non_finite_numbers_are_not_read(number, place):
    params = '{"progressToken":1,%s}' % (place % number)
    with pytest.raises(ValidationError):
        v.ProgressNotificationParams.model_validate_json(params)
    line = f'{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}'
    with pytest.raises(mcp.ProtocolError):
        v.decode(line, sender="server")


@pytest.mark.parametrize(
    "padding", ["", "x" * 300_000, "\ud83c"], ids=["short", "long", "cut"]
)
def test_non_finite_numbers_are_not_written(padding):
    params = v.CallToolRequestParams(name="NaN Infinity" + padding, arguments={})
    assert wire(params)["name"].startswith("NaN Infinity")
    params.arguments["x"] = [float("nan")]
    with pytest.raises(ValueError, match="NaN"):
        params.model_dump_json()
    with pytest.raises(ValueError, match="NaN"):
        v.encode(v.CallToolRequest(id=1, params=params))


@pytest.mark.parametrize("word", [b"NaN", b"Infinity", b"-Infinity"])
def test_a_non_finite_number_is_found_wherever_it_lies_in_a_long_text(word):
    nested = b"[" * 190 + b"%b" + b"]" * 190
    indented = b"%b\n" + b" " * 9000
    for place in b"%b,1", b"%b", nested, indented:
        for padding in [*range(8170, 8200), 70_000]:
            start = b"[\n" if place is indented else b"["
            text = start + b'0,"%b",%b]' % (b"x" * padding, place)
            assert jsontext.finite(text % (b'"%b"' % word))
            with pytest.raises(ValueError, match="NaN"):
                jsontext.finite(text % word)


@pytest.fixture(params=mcp.REVISIONS)
def revision(request):
    return mcp.CATALOG.module(request.param)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"name": "t", "read_only": True}, "Tool has no field read_only"),
        ({"name": "t", "descripton": ""}, r"Is it description\?"),
        ({"nme": "t"}, r"Is it name\?"),
        ({"name": "t", "inputSchema": {"type": "object"}}, "under two names"),
    ],
)
def test_a_constructor_refuses_what_is_no_field(revision, arguments, words):
    with pytest.raises(TypeError, match=words):
        revision.Tool(input_schema={"type": "object"}, **arguments)


def test_a_nested_dict_is_read_as_a_constructor_reads_it():
    tool = {"name": "t", "inputSchema": {"type": "object", "title": "kept"}}
    bad = tool | {"annotations": {"read_only": True}}
    with pytest.raises(TypeError, match=r"Is it read_only_hint\?"):
        v.ListToolsResult(tools=[tool, bad])
    with pytest.raises(TypeError, match="no field flavour"):
        mcp.InputResponseRequestParams(
            meta={"protocol_version": "", "client_capabilities": {}},
            input_responses={"a": {"roots": [{"uri": "u", "flavour": 1}]}},
        )
    with pytest.raises(TypeError, match="no field read_only"):
        mcp.Server("s").tool(name="t", annotations={"read_only": True})(lambda: "")
    from_wire = v.Tool.model_validate(bad)
    assert wire(v.ListToolsResult(tools=[tool, from_wire]))["tools"] == [tool, bad]


def test_what_is_open_by_nature_takes_any_member(revision):
    for name in "ClientCapabilities", "NotificationParams", "Result", "ToolInputSchema":
        assert wire(getattr(revision, name)(flavour=1))["flavour"] == 1
    with pytest.raises(TypeError, match=r"Is it experimental\?"):
        revision.ClientCapabilities(experimentl={})


def test_a_model_without_the_mark_is_open():
    class Stub(mcp.Model):
        name: str

    assert wire(Stub(name="n", flavour=1)) == {"name": "n", "flavour": 1}


def test_assignment_takes_names_as_a_constructor_does():
    tool = v.Tool(name="t", input_schema={"type": "object"})
    tool.annotations = {"read_only_hint": True}
    with pytest.raises(TypeError, match="no field read_only"):
        tool.annotations = {"read_only": True}
    with pytest.raises(AttributeError):
        tool._meta = {}
    assert wire(tool)["annotations"] == {"readOnlyHint": True}


def test_an_update_of_a_copy_is_checked():
    result = v.CallToolResult.model_validate({"content": [], "x": 1})
    twin = result.model_copy(update={"isError": True})
    assert (twin.is_error, result.is_error) == (True, None)
    assert wire(twin) == {"content": [], "isError": True, "x": 1}
    with pytest.raises(TypeError, match="no field failed"):
        result.model_copy(update={"failed": True})
    with pytest.raises(ValidationError):
        result.model_copy(update={"is_error": "yes"})
    assert wire(v.Result().model_copy(update={"x": 1})) == {"x": 1}


class Reading(BaseModel):
    level: float | None


@pytest.mark.parametrize("padding", ["", "x" * 100_000], ids=["short", "long"])
@pytest.mark.parametrize(
    "wrap",
    [lambda n: (n,), lambda n: Reading(level=n), lambda n: [(Reading(level=n),)]],
)
def test_nan_inside_other_types_is_refused_and_never_null(wrap, padding):
    data = {"padding": padding, "a": wrap(float("nan"))}
    with pytest.raises(ValidationError, match="finite"):
        v.CallToolResult(content=[], structured_content=data)
    with pytest.raises(ValueError, match="NaN"):
        jsontext.write(data)
    assert b"null" in jsontext.write(data | {"a": wrap(None)})


@pytest.mark.parametrize("item", [5, None, v.Root(uri="u")])
def test_a_list_that_was_changed_in_place_is_not_written(item):
    result = v.ListToolsResult(tools=[])
    result.tools.append(item)
    with pytest.raises(ValueError, match=r"tools\.0"):
        result.model_dump_json()
    with pytest.raises(ValueError, match=r"tools\.0"):
        v.encode(v.JSONRPCResultResponse(id=1, result=result))


def test_a_list_that_grew_past_its_bound_is_not_written():
    result = v.CompleteResult(completion=v.Completion(values=["a"]))
    result.model_dump_json()
    result.completion.values.extend("a" * 100)
    with pytest.raises(ValueError, match="at most 100"):
        result.model_dump_json()


def test_assignment_is_validated():
    text = v.TextContent(text="hi")
    with pytest.raises(ValidationError):
        text.text = 5


@pytest.mark.parametrize(
    ("value", "arm"),
    [
        ({"type": "string"}, v.StringSchema),
        ({"type": "string", "enum": ["a"]}, v.UntitledSingleSelectEnumSchema),
        (
            {"type": "string", "enum": ["a"], "minLength": 1, "maxLength": 1},
            v.UntitledSingleSelectEnumSchema,
        ),
        (
            {"type": "string", "enum": ["a"], "enumNames": ["A"]},
            v.LegacyTitledEnumSchema,
        ),
        ({"type": "string", "oneOf": []}, v.TitledSingleSelectEnumSchema),
        ({"type": "array", "items": {"anyOf": []}}, v.TitledMultiSelectEnumSchema),
        ({"type": "integer"}, v.NumberSchema),
    ],
)
def test_a_form_field_picks_its_arm(value, arm):
    assert type(TypeAdapter(v.PrimitiveSchemaDefinition).validate_python(value)) is arm


@pytest.mark.parametrize(
    ("union", "value", "arm"),
    [
        (mcp.ServerResult, {"content": []}, mcp.CallToolResult),
        (mcp.ServerResult, {}, mcp.Result),
        (
            mcp.ServerResult,
            {"resultType": "input_required", "requestState": "", "content": []},
            mcp.InputRequiredResult,
        ),
        (
            mcp.JSONRPCMessage,
            {"jsonrpc": "2.0", "id": 1, "method": ""},
            mcp.JSONRPCRequest,
        ),
        (mcp.InputResponse, {"roots": []}, mcp.ListRootsResult),
        (mcp.AnyResourceContents, {"uri": "", "blob": ""}, mcp.BlobResourceContents),
    ],
)
def test_an_untagged_union_picks_its_arm(union, value, arm):
    assert type(TypeAdapter(union).validate_python(value)) is arm


def test_a_subclass_keeps_its_own_fields_on_the_wire():
    class Traced(v.RequestMetaObject):
        trace_id: str

    params = v.RequestParams(meta=Traced(trace_id="z"))
    assert wire(params) == {"_meta": {"traceId": "z"}}


def test_models_copy_and_pickle():
    error = mcp.Error(code=1, message="m")
    for twin in copy.deepcopy(error), pickle.loads(pickle.dumps(error)):
        assert wire(twin) == {"code": 1, "message": "m"}


def test_a_fresh_package_builds_validators_on_first_use():
    fresh = tool.load(spec.ROOT / "generated").v2025_11_25
    assert not fresh.Tool.__pydantic_complete__
    listed = {"tools": [{"name": "t", "inputSchema": {"type": "object"}}]}
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: fresh.ListToolsResult(**listed), range(8)))
    # The tool's own class is still unbuilt, and must be writable wherever it is put.
    found = results[0].tools[0]
    assert (
        wire(fresh.Error(code=1, message="", data=[found]))["data"] == listed["tools"]
    )
    assert wire(found.input_schema) == {"type": "object"}


def test_no_field_can_be_named_like_an_attribute_of_pydantic():
    assert {
        name for name in dir(BaseModel) if not name.startswith("_")
    } <= MODEL_ATTRIBUTES


def test_assignment_leaves_stray_members_alone():
    value = {"content": [], "isError": False, "is_error": True}
    result = v.CallToolResult.model_validate(value)
    result.content = []
    assert wire(result) == value
    with pytest.raises(AttributeError):
        result.isError = True


def test_a_lone_surrogate_in_a_key_is_mended():
    result = v.CallToolResult(content=[], structured_content={"a": {"\ud800": 1}})
    assert wire(result)["structuredContent"] == {"a": {"\ufffd": 1}}
