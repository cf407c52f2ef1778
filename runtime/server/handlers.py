"""The service of a `Server`: sends each request to a registered tool or handler."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any, Protocol, TypeAlias

from ..catalog import Catalog
from ..errors import INVALID_PARAMS, METHOD_NOT_FOUND, ProtocolError, quote
from ..protocol import names
from ..protocol.capabilities import declares, missing_capability
from ..protocol.data import JsonObject, as_data, copied
from ..protocol.header_arguments import header_arguments
from ..protocol.translation import translator_of
from ..session.hooks import Hook
from ..session.limits import Limits
from ..session.threads import AsyncFunction
from .context import Context
from .request import Request
from .service import Service
from .state import Description
from .templates import Template
from .tools import Tool

Lifespan: TypeAlias = Callable[[], AbstractAsyncContextManager[Any]]
Route: TypeAlias = Callable[[Request], Awaitable[Any]]

_BUILT_IN = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
}
"""What the server does by itself for each capability that a handler gives it."""
_LIST_MEMBERS = {
    names.LIST_TOOLS: "tools",
    names.LIST_PROMPTS: "prompts",
    names.LIST_RESOURCES: "resources",
    names.LIST_RESOURCE_TEMPLATES: "resourceTemplates",
}


class Plugin(Protocol):
    """A feature from a higher layer, which has added its own `routes`."""

    def declare(self, capabilities: JsonObject, revision: str) -> JsonObject: ...

    async def close(self) -> None: ...


class Handlers(Service):
    def __init__(
        self,
        catalog: Catalog,
        revisions: Iterable[str] | None,
        limits: Limits | None,
        hook: Hook | None,
        state_keys: list[bytes] | None,
        description: Description,
        lifespan: Lifespan | None,
    ) -> None:
        super().__init__(catalog, revisions, limits, hook, state_keys)
        self._info, self.more_capabilities, self._instructions = description
        self._lifespan = lifespan
        self.by_method: dict[str, AsyncFunction] = {}
        """The user's handlers."""
        self.plugins: list[Plugin] = []
        self.routes: dict[str, Route] = {
            names.CALL_TOOL: self._call_tool,
            names.LIST_TOOLS: self._list_tools,
            names.SET_LEVEL: self._set_level,
            names.SUBSCRIBE: self._subscribe,
            names.UNSUBSCRIBE: self._subscribe,
        }
        """The protocol's methods that take more than a handler."""
        self.extension_routes: dict[str, Route] = {}
        """The same for extensions, which may reuse the name of an older method."""
        self._tools: dict[str, Tool] = {}
        self._listing = Template(self._registered_tools)

    def add_tool(self, tool: Tool) -> None:
        name = tool.definition["name"]
        if name in self._tools:
            raise ValueError(f"There is already a tool called {name}.")
        self.header_arguments[name] = header_arguments(tool.definition["inputSchema"])
        self._tools[name] = tool
        self._listing = Template(self._registered_tools)

    def remove_tool(self, name: str) -> None:
        del self._tools[name], self.header_arguments[name]
        self._listing = Template(self._registered_tools)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if self._lifespan:
                await stack.enter_async_context(self._lifespan())
            try:
                yield
            finally:
                for plugin in self.plugins:
                    await plugin.close()

    def capabilities(self) -> JsonObject:
        capabilities: JsonObject = {"logging": {}}
        for method in [*self.by_method, *[names.CALL_TOOL] * bool(self._tools)]:
            path = self.catalog.capabilities.get(method)
            if path and not method.startswith("notifications/"):
                name = path.partition(".")[0]
                capabilities[name] = _BUILT_IN.get(name, {})
        return copied(capabilities) | self.more_capabilities

    def describe(self, revision: str) -> Description:
        fit, newest = translator_of(self.catalog).part, self.catalog.newest
        info = fit("Implementation", self._info, newest, revision)
        capabilities = fit("ServerCapabilities", self.capabilities(), newest, revision)
        for plugin in self.plugins:
            capabilities = plugin.declare(capabilities, revision)
        return info, capabilities, self._instructions

    # Requests

    def respond(self, request: Request) -> Awaitable[Any]:
        routes = self.extension_routes if request.model is None else self.routes
        return routes.get(request.method, self._run_handler)(request)

    def _run_handler(self, request: Request) -> Awaitable[Any]:
        if handler := self.by_method.get(request.method):
            context = Context(request, self.subscriptions)
            return handler(context, request.params_for_user())
        return self._without_handler(request)

    async def _without_handler(self, request: Request) -> JsonObject:
        method = request.method
        if request.model and self._offers(self.catalog.capabilities.get(method)):
            if method in _LIST_MEMBERS:
                return {_LIST_MEMBERS[method]: []}
            if method in (names.PING, names.SET_LEVEL):
                return {}
            if method == names.CALL_TOOL:
                text = f"Unknown tool: {quote(request.model.params.name)}."
                raise ProtocolError(INVALID_PARAMS, text)
        raise _no_such_method(request)

    def _offers(self, capability: str | None) -> bool:
        return capability is None or declares(self.capabilities(), capability)

    def _call_tool(self, request: Request) -> Awaitable[Any]:
        request.keep_arguments()
        if tool := self._tools.get(request.model.params.name):
            return tool.call(request)
        return self._run_handler(request)

    async def _list_tools(self, request: Request) -> Any:
        if not self._tools:
            return await self._run_handler(request)
        if names.LIST_TOOLS not in self.by_method:
            return self._listing.fill(request)
        page = as_data(await self._run_handler(request))
        if request.params.get("cursor") is not None:
            return page
        return page | {
            "tools": self._registered_tools(request)["tools"] + page["tools"]
        }

    def _registered_tools(self, request: Request) -> JsonObject:
        return {"tools": [tool.listed(request) for tool in self._tools.values()]}

    async def _set_level(self, request: Request) -> None:
        await self._run_handler(request)
        request.session.log_level = request.model.params.level

    async def _subscribe(self, request: Request) -> None:
        if not self._offers("resources.subscribe"):
            raise _no_such_method(request)
        wanted = request.method == names.SUBSCRIBE
        await self.subscriptions.subscribe(request, request.model.params.uri, wanted)

    async def watch(self, request: Request, uri: str, wanted: bool) -> None:
        method = names.SUBSCRIBE if wanted else names.UNSUBSCRIBE
        if method == request.method and method in self.by_method:
            await self._run_handler(request)
        elif handler := self.by_method.get(method):
            row = self.catalog.codec(self.catalog.homes[method]).methods[method]
            await handler(Context(request, self.subscriptions), row.params(uri=uri))

    # Notifications

    def notified(self, notification: Request) -> None:
        method, session = notification.method, notification.session
        if method == names.INITIALIZED and session.negotiation.revision:
            self.subscriptions.add_session(notification)
        row = self.catalog.codec(notification.model_revision).methods.get(method)
        if missing_capability(row, None, notification.client_capabilities):
            self.notices.warn(f"The client sent {method} without declaring it.")
        if method in self.by_method or method in self.extension_routes:
            session.connection.background.spawn(self._respond_later(notification))

    async def _respond_later(self, notification: Request) -> None:
        await self.respond(notification)


def _no_such_method(request: Request) -> ProtocolError:
    text = f"This server has no {quote(request.method)}."
    return ProtocolError(METHOD_NOT_FOUND, text)
