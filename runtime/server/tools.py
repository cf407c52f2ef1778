"""Registered tools: their schemas, their arguments, and what their functions return."""

import inspect
import reprlib
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from types import ModuleType, UnionType
from typing import (
    Annotated,
    Any,
    TypeAlias,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import (
    Field,
    TypeAdapter,
    ValidationError,
    with_config,
)
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from .. import jsontext
from ..error_messages import explain
from ..model import Model
from ..protocol.data import JsonObject, as_data
from ..session.schemas import Dialect, RawSchema, as_draft_07, can_validate
from ..session.threads import awaitable
from .context import Context

Outcome: TypeAlias = Model | JsonObject | str
"""A tool's result: a model, data that is yet to be validated, or the text of its one block."""


def text_result(text: str) -> JsonObject:
    return {"content": [{"type": "text", "text": text}]}


class ToolError(Exception):
    """Raise this in a tool to fail with a message that the model may read."""


class Tool:
    """A tool that validates what goes in and what comes out."""

    definition: JsonObject
    task: str | None = None
    """Whether running as a task is optional or required, if it is possible."""
    prepare: Callable[[Context], Awaitable[Any]] | None = None

    def __init__(self, function: Callable[..., Any], models: ModuleType) -> None:
        self._function, self._models = awaitable(function), models
        self._has_structure = "structured_content" in models.CallToolResult.model_fields

    async def call(self, context: Context, arguments: JsonObject) -> Outcome:
        """May raise ToolError."""
        raise NotImplementedError

    def _plain_result(self, value: Any, typed: bool = False) -> Outcome:
        if isinstance(value, str) and not typed:
            return value
        if isinstance(value, Model) and type(value).__name__ == "CallToolResult":
            return value
        parts = value if isinstance(value, list | tuple) else [value]
        is_empty = value is None or value == []
        if not typed and (is_empty or any(_is_block(type(part)) for part in parts)):
            return {"content": [_as_block(part) for part in parts if part]}
        data = self._as_json(to_jsonable_python, value)
        return self._structured(data, typed or isinstance(data, dict))

    def _as_json(self, convert: Callable[[Any], Any], value: Any) -> Any:
        try:
            return convert(value)
        except ValueError as error:
            fault = f"The tool {self.definition['name']} returned {reprlib.repr(value)}"
            if inspect.isawaitable(value):
                raise TypeError(f"{fault}: is an `await` missing?") from None
            raise TypeError(
                f"{fault}, which is not its return type or not JSON."
            ) from error

    def _structured(self, data: Any, fits: bool = True) -> JsonObject:
        result = text_result(jsontext.write(data).decode())
        if fits and self._has_structure:
            result["structuredContent"] = data
        return result


def _as_block(part: Any) -> Any:
    return (
        {"type": "text", "text": part}
        if isinstance(part, str)
        else to_jsonable_python(part)
    )


def _is_block(kind: Any) -> bool:
    return (
        isinstance(kind, type)
        and issubclass(kind, Model)
        and "annotations" in kind.model_fields
        and "type" in kind.model_fields
    )


class SchemaTool(Tool):
    """A tool whose schemas are written out. Its function takes the context and a dict."""

    def __init__(
        self, definition: JsonObject, function: Callable[..., Any], models: ModuleType
    ) -> None:
        super().__init__(function, models)
        if not can_validate():
            raise ImportError("A tool with a raw schema needs the jsonschema package.")
        self.definition = definition
        self._input = RawSchema(definition["inputSchema"])
        output = definition.get("outputSchema")
        self._output = None if output is None else RawSchema(output)

    async def call(self, context: Context, arguments: JsonObject) -> Outcome:
        if fault := self._input.fault(arguments, "arguments"):
            raise ToolError(f"Invalid {fault}")
        value = await self._function(context, arguments)
        result = self._plain_result(value, typed=bool(self._output))
        if self._output and not (data := as_data(result)).get("isError"):
            member = "structuredContent"
            if fault := self._output.fault(data.get(member), member):
                name = self.definition["name"]
                raise TypeError(f"{name} broke its output schema at {fault}")
        return result


class FunctionTool(Tool):
    """A tool whose schemas come from the type hints of its function."""

    def __init__(
        self,
        function: Callable[..., Any],
        models: ModuleType,
        fields: dict[str, Any],
        dialect: Dialect,
    ) -> None:
        super().__init__(function, models)
        if dialect not in get_args(Dialect):
            raise ValueError(f"The dialect {dialect!r} is not 2020-12 or draft-07.")
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
        self._wanting_context = [
            name for name in parameters if Context in _leaves(hints.get(name))
        ]
        stated = [p for p in parameters.values() if p.name not in self._wanting_context]
        arguments = _arguments_adapter(stated, hints)
        self._validator = arguments.validator
        schemas = {"inputSchema": arguments.json_schema()}
        del schemas["inputSchema"]["title"]
        self._output: TypeAdapter[Any] | None = None
        self._wraps = False
        if "return" in hints and not self._is_content(hints["return"]):
            output = self._describe_output(hints["return"])
            schemas |= {"outputSchema": output} if self._has_structure else {}
        if dialect == "draft-07":
            schemas = {key: as_draft_07(schema) for key, schema in schemas.items()}
        described = {
            "name": getattr(function, "__name__", None),
            "description": inspect.getdoc(function),
        }
        tool = models.Tool(**described | schemas | fields)
        self.definition = tool.model_dump(mode="json")

    def _is_content(self, hint: Any) -> bool:
        """Say whether a return type is text, content blocks or a whole result."""
        hint = get_args(hint)[0] if get_origin(hint) is Annotated else hint
        arms = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
        is_text = all(arm in (str, type(None), Any) for arm in arms)
        return is_text or any(
            k is self._models.CallToolResult or _is_block(k) for k in _leaves(hint)
        )

    def _describe_output(self, hint: Any) -> JsonObject:
        self._output = TypeAdapter(hint)
        schema = self._output.json_schema(mode="serialization")
        # The root of a recursive model must still say that it is an object.
        if "$ref" in schema:
            schema = schema["$defs"][schema.pop("$ref").rpartition("/")[2]] | schema
        # Before 2026-07-28 only an object can be structured content.
        self._wraps = schema.get("type") != "object"
        if not self._wraps:
            return schema
        shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
        return {
            "type": "object",
            "properties": {"result": schema},
            "required": ["result"],
            **shared,
        }

    async def call(self, context: Context, arguments: JsonObject) -> Outcome:
        keywords = self._read(arguments)
        for name in self._wanting_context:
            keywords[name] = context
        value = await self._function(**keywords)
        if self._output is None:
            return self._plain_result(value)
        data = self._as_json(partial(_checked, self._output), value)
        return self._structured({"result": data} if self._wraps else data)

    def _read(self, arguments: JsonObject) -> Any:
        try:
            return self._validator.validate_python(arguments, strict=True)
        except ValidationError:
            # Only as JSON does a string pass for a date or an enum, and an array for a set.
            validate = partial(self._validator.validate_json, jsontext.write(arguments))
        try:
            try:
                return validate(strict=True)
            except ValidationError as error:
                if not all(
                    f["type"] == "int_type" and type(f["input"]) is float
                    for f in error.errors()
                ):
                    raise
            return validate()  # JSON Schema counts 12.0 as an integer
        except ValidationError as error:
            path, complaint = explain(error, arguments, "arguments")
            raise ToolError(f"Invalid call: {path} {complaint}.") from None


def _arguments_adapter(
    parameters: list[inspect.Parameter], hints: dict[str, Any]
) -> TypeAdapter[Any]:
    members = {}
    for parameter in parameters:
        name, default = parameter.name, parameter.default
        if parameter.kind not in (
            parameter.POSITIONAL_OR_KEYWORD,
            parameter.KEYWORD_ONLY,
        ):
            raise TypeError(f"The parameter {parameter} of a tool must take a keyword.")
        marks = [Field(alias=name)]
        if default is not parameter.empty:
            marks.append(default if isinstance(default, FieldInfo) else Field(default))
        members[name] = Annotated[hints.get(name, Any), *marks]
    arguments = TypedDict("Arguments", members)  # type: ignore[misc]
    return TypeAdapter(with_config(extra="forbid")(arguments))


def _checked(output: TypeAdapter[Any], value: Any) -> Any:
    valid = output.validate_python(value)
    return output.dump_python(valid, mode="json", by_alias=True, warnings="error")


def _leaves(hint: Any) -> Iterator[Any]:
    """Yield the types in a hint, through unions and containers."""
    arguments = get_args(hint)[:1] if get_origin(hint) is Annotated else get_args(hint)
    for argument in arguments:
        yield from _leaves(argument)
    if not arguments:
        yield hint
