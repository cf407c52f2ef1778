"""The base of every model: one set of rules for the wire, and one for constructors.

On the wire a member goes by its JSON name alone, and a constant must be spelled out.
In a constructor a field goes by its Python name, and constants fill themselves in.
"""

import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from threading import RLock
from typing import TYPE_CHECKING, Any, Self, get_args

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, ValidationError
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema, PydanticSerializationError, SchemaValidator

from . import jsontext
from .fields import Json, is_constant

_is_none = partial(operator.is_, None)
_building = RLock()  # pydantic's deferred build is not thread-safe


@cache
def validator_of(model: type[BaseModel]) -> SchemaValidator:
    """Return the validator of `model`, which is built on first use."""
    with _building:
        model.model_rebuild()
    return model.__pydantic_validator__  # type: ignore[return-value]


def _is_filled_in(field: FieldInfo) -> bool:
    """Say whether a field is a constant, perhaps optional, that is its own default."""
    annotation = (*get_args(field.annotation), None)[0]
    return any(
        is_constant(literal) and get_args(literal) == (field.default,)
        for literal in (field.annotation, annotation)
    )


@cache
def _constructor_of(model: type[BaseModel]) -> Callable[[dict[str, Any]], Any]:
    validate = validator_of(model).validate_python
    constants = [
        (name, field.alias, field.default)
        for name, field in model.model_fields.items()
        if _is_filled_in(field)
    ]

    def construct(arguments: dict[str, Any]) -> Any:
        for name, alias, value in constants:
            if name not in arguments and alias not in arguments:
                arguments[name] = value
        made = validate(arguments, by_name=True)
        for name in made.__pydantic_extra__ or ():
            _check_spelling(model, name)
        return made

    return construct


@lru_cache(1024)
def _check_spelling(model: type[BaseModel], name: str) -> None:
    """A mistyped field would travel as an unknown member, which no peer reads."""
    from difflib import get_close_matches  # few programs pass one

    if meant := get_close_matches(name, model.model_fields, 1, 0.8):
        raise TypeError(f"{model.__name__} has no field {name}. Is it {meant[0]}?")


if TYPE_CHECKING:
    # Type checkers must see pydantic's own metaclass to know the constructors.
    _Base = BaseModel
else:

    class _Constructing(type(BaseModel)):
        # An __init__ would not do: pydantic would call it for wire input too.
        def __call__(cls, /, **arguments):
            return _constructor_of(cls)(arguments)

    class _Base(BaseModel, metaclass=_Constructing, defer_build=True):
        __pydantic_extra__: dict[str, Json]

        def __setattr__(self, name, value):
            if name.startswith("_"):
                return super().__setattr__(name, value)
            if name not in type(self).model_fields:
                raise AttributeError(f"{type(self).__name__} has no field {name!r}")
            # pydantic would let an unknown member overwrite the field of its name.
            extra, self.__pydantic_extra__ = self.__pydantic_extra__, None
            try:
                super().__setattr__(name, value)
            finally:
                self.__pydantic_extra__ = extra


class Model(_Base):
    """A JSON object of the protocol. Members it does not know are in `model_extra`."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        defer_build=True,
        extra="allow",
        polymorphic_serialization=True,
        protected_namespaces=(),
        regex_engine="python-re",
        ser_json_inf_nan="constants",  # for jsontext.finite to find
        serialize_by_alias=True,
        strict=True,
        validate_assignment=True,
    )

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: Any, handler: GetCoreSchemaHandler, /
    ) -> CoreSchema:
        schema = handler(source)
        # A model that contains itself is still unfinished at its inner mention.
        with suppress(LookupError):
            node: Any = handler.resolve_ref_schema(schema)
            while node["type"] != "model-fields":
                node = node["schema"]
            for name, member in node["fields"].items():
                _apply_wire_rules(cls.model_fields[name], member)
        return schema

    @classmethod
    def model_validate_json(
        cls, json_data: str | bytes | bytearray, **options: Any
    ) -> Self:
        """Read the model from wire text."""
        try:
            return super().model_validate_json(json_data, **options)
        except ValidationError as error:
            try:
                json_data = jsontext.respell(json_data)
            except (ValueError, RecursionError):
                raise error from None
        return super().model_validate_json(json_data, **options)

    def model_dump_json(self, **options: Any) -> str:
        """Write the model as wire text. Raises ValueError on NaN or an infinity."""
        return dump(self, **options).decode()


def _apply_wire_rules(field: FieldInfo, member: dict[str, Any]) -> None:
    if member["schema"]["type"] != "default":
        return
    if _is_filled_in(field):
        if is_constant(field.annotation):
            member["schema"] = member["schema"]["schema"]
            return
        member["schema"]["default"] = None
    if member["schema"].get("default", ...) is None:
        member.setdefault("serialization_exclude_if", _is_none)


def dump(model: Model, **options: Any) -> bytes:
    """Write `model` as UTF-8 wire text."""
    try:
        text = model.__pydantic_serializer__.to_json(model, **options)
    except (PydanticSerializationError, UnicodeEncodeError) as error:
        if "surrogates" not in str(error):
            raise
        indent = options.pop("indent", None)
        options.pop("ensure_ascii", None)
        data = model.model_dump(**options)
        text = jsontext.write_mended(data, indent).encode()
    return jsontext.finite(text)
