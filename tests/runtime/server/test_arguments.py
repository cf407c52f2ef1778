"""A tool's arguments are read with JSON's meaning, as its own schema states it."""

import tracemalloc
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID

import jsonschema
import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StrictInt,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    field_validator,
    model_validator,
)

from mcpgen import generated as mcp
from mcpgen.generated._runtime.server.arguments import json_reader

DAY = "2030-01-02"


class Level(IntEnum):
    LOW = 1


class Colour(Enum):
    RED = "red"


class Prepared(BaseModel):
    day: date
    count: int = 0
    tags: set[str] = set()

    @model_validator(mode="before")
    @classmethod
    def unchanged(cls, data):
        return data


class Wrapped(BaseModel):
    day: date

    @field_validator("day", mode="wrap")
    @classmethod
    def unchanged(cls, value, handler):
        return handler(value)


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    day: date
    pair: tuple[int, int] = (0, 0)
    type: int = Field(0, alias="in")


@dataclass
class Span:
    length: timedelta


class Node(BaseModel):
    value: int
    children: list["Node"] = []


class Built(BaseModel):
    day: date = Field(date.min, strict=True)
    counts: list[int] = []
    next: "Built | None" = None

    def __init__(self, **data):
        super().__init__(**data)
        self.counts.append(0)


class Scores(BaseModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, int]


class Left(BaseModel):
    next: "Left | Right | None" = None


class Right(BaseModel):
    next: "Left | Right | None" = None


def server_with(hint):
    server, seen = mcp.Server("s"), []

    @server.tool
    async def take(value: hint) -> None:
        seen.append(value)

    return server, seen


@pytest.mark.parametrize(
    ("hint", "sent", "read"),
    [
        (Prepared, {"day": DAY, "tags": ["a"]}, Prepared(day=DAY, tags={"a"})),
        (list[Wrapped], [{"day": DAY}], [Wrapped(day=DAY)]),
        (
            Strict,
            {"day": DAY, "pair": [1, 2.0], "in": 3},
            Strict(day=date(2030, 1, 2), pair=(1, 2), **{"in": 3}),
        ),
        (Span, {"length": "PT1M"}, Span(timedelta(minutes=1))),
        (Annotated[date, BeforeValidator(str.strip)], f" {DAY}", date(2030, 1, 2)),
        (Annotated[list[int], BeforeValidator(str.split)], "1 2", [1, 2]),
        (Annotated[Colour, WrapValidator(lambda v, h: h(v))], "red", Colour.RED),
        (dict[int, Level], {"1": 1}, {1: Level.LOW}),
        (dict[date, bool], {DAY: True}, {date(2030, 1, 2): True}),
        (StrictInt, 12.0, 12),
        (int | None, 12.0, 12),
        (list[int | float], [1, 1.0], [1, 1.0]),
        (int | str, "5", "5"),
        (bool | int, 1, 1),
        (float, 2, 2.0),
        (Decimal, "1.10", Decimal("1.10")),
        (UUID, "0" * 32, UUID(int=0)),
        (Path, "a/b", Path("a/b")),
        (SecretStr, "s", SecretStr("s")),
        (bytes, "ab", b"ab"),
        (frozenset[int], [1], frozenset([1])),
        (Any, {"a": [True]}, {"a": [True]}),
        (date | datetime, f"{DAY}T00:00:00", datetime(2030, 1, 2)),
        (datetime | date, DAY, date(2030, 1, 2)),
        (dict[StrictInt, int], {"1": 1}, {1: 1}),
        (IPv4Address, "1.2.3.4", IPv4Address("1.2.3.4")),
        (Annotated[str, AfterValidator(lambda _, info: info.mode)], "", "json"),
        (Built, {"day": DAY, "counts": [1]}, Built(day=date(2030, 1, 2), counts=[1])),
        (Built, {"next": {}}, Built(next=Built())),
        (Scores, {"a": 1.0}, Scores(a=1)),
        (Left, {"next": {"next": None}}, Left(next=Left())),
    ],
)
async def test_a_valid_argument_arrives_as_its_type(hint, sent, read):
    server, seen = server_with(hint)
    async with mcp.Client(server) as client:
        result = await client.call_tool("take", {"value": sent})
    assert not result.is_error, result.content[0].text
    assert repr(seen) == repr([read])


@pytest.mark.parametrize(
    ("hint", "sent", "said"),
    [
        (int, True, "value must be an integer"),
        (int, 1.5, "value must be a valid integer"),
        (float, False, "value must be a number"),
        (bool, 1, "value must be true or false"),
        (str, 5, "value must be a string"),
        (datetime, 1700000000, "value must be a string"),
        (Level, True, "value must be one of [1]"),
        (Literal[1, 2], True, "value must be one of [1, 2]"),
        (Literal[True], 1, "value must be one of [True]"),
        (list[int], {"a": 1}, "value must be an array"),
        (Prepared, {"day": DAY, "count": True}, "value.count must be an integer"),
        (Prepared, {"day": DAY, "count": "2"}, "value.count must be an integer"),
        (date, f"{DAY}T00:00:00", "value must be a date"),
        (date, "1700006400", "value must be a date"),
        (IPv4Address, 1, "value must be a string"),
        (complex, 1, "value must be a string"),
        (Iterable[int], "12", "value must be an array"),
        (Built, {"counts": [True]}, "value.counts[0] must be an integer"),
        (Scores, {"a": 1, "b": "2"}, "value.b must be an integer"),
        (Left, {"next": {"next": 1}}, "value.next must be a valid Left or Right"),
        (Strict, {"day": DAY, "type": 1}, "value.type is not allowed"),
        (Node, {"value": 1, "children": [{"value": True}]}, "children[0].value must"),
    ],
)
async def test_what_its_schema_refuses_is_refused(hint, sent, said):
    server, seen = server_with(hint)
    async with mcp.Client(server) as client:
        [tool] = (await client.list_tools()).model_dump()["tools"]
        result = await client.call_tool("take", {"value": sent})
    judge = jsonschema.Draft202012Validator(
        tool["inputSchema"], format_checker=jsonschema.FormatChecker()
    )
    assert not judge.is_valid({"value": sent})
    assert (result.is_error, seen) == (True, [])
    assert said in result.content[0].text


@pytest.mark.parametrize("sent", [DAY, "12"])
async def test_a_datetime_needs_its_date_and_its_time(sent):
    async with mcp.Client(server_with(datetime)[0]) as client:
        result = await client.call_tool("take", {"value": sent})
    assert "value must be a date and time" in result.content[0].text


async def test_a_model_with_its_own_init_is_left_as_pydantic_builds_it():
    server, seen = server_with(Built)
    async with mcp.Client(server) as client:
        await client.call_tool("take", {"value": {}})
    assert vars(seen[0]) == vars(Built())
    with pytest.raises(ValidationError):
        Built(day=DAY)


def test_refusing_a_recursive_union_keeps_few_errors():
    value = 1
    for _ in range(12):
        value = {"next": value}
    with pytest.raises(ValidationError) as caught:
        json_reader(TypeAdapter(Left))(value)
    assert caught.value.error_count() == 1


@pytest.mark.parametrize(
    ("hint", "value"),
    [(Built, {"counts": ["", ""]}), (Scores, {"a": "", "b": ""})],
)
def test_refusing_stops_at_the_first_bad_item(hint, value):
    with pytest.raises(ValidationError) as caught:
        json_reader(TypeAdapter(hint))(value)
    assert caught.value.error_count() == 1


async def test_a_validator_runs_once():
    runs = []
    counted = Annotated[date, BeforeValidator(lambda v: runs.append(v) or v)]
    async with mcp.Client(server_with(counted)[0]) as client:
        await client.call_tool("take", {"value": DAY})
        await client.call_tool("take", {"value": "never"})
    assert runs == [DAY, "never"]


async def test_parameters_go_by_their_aliases():
    server = mcp.Server("s")

    @server.tool
    def trip(
        from_: Annotated[str, Field(alias="from")],
        to: Annotated[str, Field(validation_alias="To")] = "home",
        class_: int = Field(2, alias="class"),
        _seat: int = 0,
    ) -> str:
        return f"{from_} {to} {class_} {_seat}"

    async with mcp.Client(server) as client:
        [tool] = (await client.list_tools()).model_dump()["tools"]
        assert [*tool["inputSchema"]["properties"]] == ["from", "To", "class", "_seat"]
        assert tool["inputSchema"]["required"] == ["from"]
        for arguments, text in [
            ({"from": "a"}, "a home 2 0"),
            ({"from": "a", "To": "b", "class": 1, "_seat": 7}, "a b 1 7"),
            ({"from": 5}, "Invalid call: arguments.from must be a string."),
        ]:
            assert (await client.call_tool("trip", arguments)).content[0].text == text


@pytest.mark.parametrize(
    ("hint", "good", "bad"),
    [
        (list[int], [10] * 50_000, [""] * 50_000),
        (
            Node,
            {"value": 1, "children": [{"value": 1}] * 10_000},
            {"value": 1, "children": [{"other": 1}] * 10_000},
        ),
        (
            dict[str, int] | Strict,
            {str(n): 10 for n in range(30_000)},
            {str(n): "" for n in range(30_000)},
        ),
    ],
    ids=["list", "nested model", "wide object"],
)
async def test_refusing_many_bad_items_takes_little_memory(hint, good, bad):
    async def peak(value):
        tracemalloc.start()
        try:
            result = await client.call_tool("take", {"value": value})
            return bool(result.is_error), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    async with mcp.Client(server_with(hint)[0]) as client:
        await client.call_tool("take")
        (failed, accepting), (refused, refusing) = await peak(good), await peak(bad)
    assert (failed, refused) == (False, True)
    assert refusing < 2 * accepting


@pytest.mark.parametrize("innermost", [None, 1])
def test_a_union_whose_arms_both_nest_reads_each_value_a_few_times(innermost):
    seen = []

    class Add(BaseModel):
        mark: Annotated[int, AfterValidator(seen.append)]
        next: "Add | Negate | None"

    class Negate(Add):
        pass

    Add.model_rebuild()
    Negate.model_rebuild()
    value = innermost
    for level in range(14):
        value = {"mark": level, "next": value}
    read = json_reader(TypeAdapter(Add))
    with pytest.raises(ValidationError) if innermost else nullcontext():
        assert type(read(value).next) is Add
    assert 14 <= len(seen) <= 14 * 4
