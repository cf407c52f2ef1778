"""`Server`: handlers written for one revision, serving clients of every built one."""

from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

from ..catalog import Catalog
from ..model import Model
from ..protocol import names
from ..protocol.data import JsonObject
from ..session.hooks import Hook
from ..session.limits import Limits
from ..session.threads import awaitable
from .context import Context
from .dialects import Dialect
from .handlers import Handlers, Lifespan
from .servable import Servable
from .state import Description
from .tool_results import ToolResults
from .tools import FunctionTool, SchemaTool, Tool

Function = TypeVar("Function", bound=Callable[..., Any])
Params = TypeVar("Params")
Result = TypeVar("Result")
Handler: TypeAlias = Callable[[Context, Params], Awaitable[Result] | Result]

_SCHEMAS = {"input_schema", "output_schema"}


class Server(Servable[Handlers]):
    """An MCP server. Register tools and handlers, then `run` it."""

    _catalog: Catalog

    def __init__(
        self,
        description: Description,
        revisions: Iterable[str] | None,
        lifespan: Lifespan | None,
        hook: Hook | None,
        limits: Limits | None,
        state_keys: list[bytes] | None,
    ) -> None:
        self._service = Handlers(
            self._catalog, revisions, limits, hook, state_keys, description, lifespan
        )

    @property
    def capabilities(self) -> JsonObject:
        """What the server offers, which follows from its handlers."""
        return self._service.capabilities()

    # Registering

    def handle(self, method: str) -> Callable[[Function], Function]:
        """Register a handler by its method's name. A custom one takes and returns a dict."""

        def register(function: Function) -> Function:
            if method in self._service.by_method:
                raise ValueError(
                    f"{method} has a handler already, which serves all calls."
                )
            self._service.by_method[method] = awaitable(function)
            return function

        return register

    @property
    def _models(self) -> ModuleType:
        return self._catalog.module(self._catalog.api)

    @cached_property
    def _results(self) -> ToolResults:
        return ToolResults(self._models)

    def _tool(
        self,
        function: Any,
        wrap: Callable[[Tool], Tool] | None,
        /,
        *,
        dialect: Dialect = "2020-12",
        **fields: Any,
    ) -> Any:
        """`wrap` lets a plugin take part in the tool's calls."""
        if isinstance(function, str):
            raise TypeError(f"A tool's name is a keyword: `name={function!r}`.")
        models, service = self._models, self._service
        if unknown := fields.keys() - (models.Tool.model_fields.keys() - _SCHEMAS):
            raise TypeError(
                f"`tool` takes no {unknown.pop()}; schemas of your own need `add_tool`."
            )

        def register(function: Function) -> Function:
            tool = FunctionTool(
                function, self._results, service.subscriptions, models, fields, dialect
            )
            service.add_tool(wrap(tool) if wrap else tool)
            return function

        return register(function) if function else register

    def add_tool(self, tool: Model, function: Handler[JsonObject, Any]) -> None:
        """Offer a `Tool` with schemas of your own. It needs the jsonschema package."""
        service, definition = self._service, tool.model_dump(mode="json")
        service.add_tool(
            SchemaTool(function, self._results, service.subscriptions, definition)
        )

    def remove_tool(self, name: str) -> None:
        self._service.remove_tool(name)

    # Announcing changes

    async def tools_changed(self) -> None:
        await self._service.subscriptions.announce(names.TOOLS_CHANGED)

    async def prompts_changed(self) -> None:
        await self._service.subscriptions.announce(names.PROMPTS_CHANGED)

    async def resources_changed(self) -> None:
        await self._service.subscriptions.announce(names.RESOURCES_CHANGED)

    async def resource_updated(self, uri: str) -> None:
        await self._service.subscriptions.announce(names.RESOURCE_UPDATED, {"uri": uri})
