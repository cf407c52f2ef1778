"""`Server`: handlers written for one revision, serving clients of every built one."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from .. import jsontext
from ..errors import INVALID_PARAMS, METHOD_NOT_FOUND, ProtocolError, quote
from ..http.headers import mirrored_arguments
from ..jsontext import Pieces
from ..model import Model, dump
from ..protocol.capabilities import declares
from ..protocol.data import JsonObject, as_data, custom_result, dig, written
from ..protocol.negotiation import INITIALIZED
from ..protocol.peer_translation import translator_of
from ..session.hooks import Hook
from ..session.limits import Limits
from ..session.schemas import Dialect
from ..session.threads import AsyncFunction, awaitable
from ..tasks import declaring, marking
from .context import SET_LEVEL, TOOLS_CHANGED, UPDATED, Context
from .service import Service
from .subscriptions import SUBSCRIBE, UNSUBSCRIBE
from .tools import FunctionTool, SchemaTool, Tool, ToolError, text_result

if TYPE_CHECKING:
    from ..protocol.extensions import Extension
    from ..tasks.server import Tasks

TaskSupport: TypeAlias = bool | Literal["required"]
Function = TypeVar("Function", bound=Callable[..., Any])
Params = TypeVar("Params")
Result = TypeVar("Result")
Handler: TypeAlias = Callable[[Context, Params], Awaitable[Result] | Result]
Lifespan: TypeAlias = Callable[[], AbstractAsyncContextManager[Any]]

_SCHEMAS = {"input_schema", "output_schema"}
_EXTRAS = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
}
"""What the server does by itself for each capability that a handler gives it."""
_EMPTY_LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


class Server(Service):
    """An MCP server. Register tools and handlers, then `run` it."""

    def __init__(
        self,
        name: str,
        version: str = "0",
        *,
        instructions: str | None = None,
        info: Mapping[str, Any] | None = None,
        capabilities: Mapping[str, Any] | None = None,
        revisions: Iterable[str] | None = None,
        lifespan: Lifespan | None = None,
        hook: Hook | None = None,
        limits: Limits | None = None,
        state_keys: list[bytes] | None = None,
        tasks: "Tasks | None" = None,
    ) -> None:
        """`info` and `capabilities` add wire members to what the server says of itself."""
        super().__init__(revisions, limits, hook, state_keys)
        self.info = {"name": name, "version": version, **(info or {})}
        self.instructions = instructions
        self._more_capabilities = dict(capabilities or {})
        self._lifespan: Lifespan = lifespan or nullcontext
        self._handlers: dict[str, AsyncFunction] = {}
        self._extended: dict[str, AsyncFunction] = {}
        self._tasks = tasks
        self._tools: dict[str, Tool] = {}
        self._frames: dict[str, list[bytes]] = {}
        self._listings: dict[str, Pieces] = {}
        """The list of registered tools in each revision, until the tools change."""

    # Registering

    def handle(self, method: str) -> Callable[[Function], Function]:
        """Register a handler by its method's name. A custom one takes and returns a dict."""

        def register(function: Function) -> Function:
            if method in self._handlers:
                raise ValueError(
                    f"{method} has a handler already, which serves all calls."
                )
            self._handlers[method] = awaitable(function)
            return function

        return register

    def extend(
        self, extension: "Extension", method: str, handler: Callable[..., Any]
    ) -> None:
        self._more_capabilities = extension.added_to(self._more_capabilities)
        self._extended[method] = handler

    def _tool(
        self,
        function: Any,
        /,
        *,
        dialect: Dialect = "2020-12",
        task: TaskSupport = False,
        prepare: Callable[[Context], object] | None = None,
        **fields: Any,
    ) -> Any:
        if isinstance(function, str):
            raise TypeError(f"A tool's name is a keyword: `name={function!r}`.")
        models = self.catalog.module(self.catalog.api)
        if unknown := fields.keys() - (models.Tool.model_fields.keys() - _SCHEMAS):
            raise TypeError(
                f"`tool` takes no {unknown.pop()}; schemas of your own need `add_tool`."
            )

        def register(function: Function) -> Function:
            tool = FunctionTool(function, models, fields, dialect)
            if task:
                from ..tasks.server import Tasks  # few servers need it

                self._tasks = self._tasks or Tasks()
                tool.task = "required" if task == "required" else "optional"
                tool.prepare = awaitable(prepare) if prepare else None
            self._add(tool)
            return function

        return register(function) if function else register

    def add_tool(self, tool: Model, function: Handler[JsonObject, Any]) -> None:
        """Offer a `Tool` with schemas of your own. It needs the jsonschema package."""
        models = self.catalog.module(self.catalog.api)
        self._add(SchemaTool(tool.model_dump(mode="json"), function, models))

    def _add(self, tool: Tool) -> None:
        name = tool.definition["name"]
        if name in self._tools:
            raise ValueError(f"There is already a tool called {name}.")
        self.mirrored[name] = mirrored_arguments(tool.definition["inputSchema"])
        self._tools[name] = tool
        self._listings.clear()

    def remove_tool(self, name: str) -> None:
        del self._tools[name], self.mirrored[name]
        self._listings.clear()

    # Announcing changes

    async def tools_changed(self) -> None:
        await self.audience.announce(TOOLS_CHANGED)

    async def prompts_changed(self) -> None:
        await self.audience.announce("notifications/prompts/list_changed")

    async def resources_changed(self) -> None:
        await self.audience.announce("notifications/resources/list_changed")

    async def resource_updated(self, uri: str) -> None:
        await self.audience.announce(UPDATED, {"uri": uri})

    # What sessions ask of it

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._lifespan():
            try:
                yield
            finally:
                if self._tasks:
                    await self._tasks.close()

    @property
    def capabilities(self) -> JsonObject:
        """What the server offers, which follows from its handlers."""
        capabilities: JsonObject = {"logging": {}}
        methods = [*self._handlers, "tools/call"] if self._tools else self._handlers
        for method in methods:
            path = self.catalog.capabilities.get(method)
            if path and not method.startswith("notifications/"):
                name = path.partition(".")[0]
                capabilities[name] = _EXTRAS.get(name, {})
        return capabilities | self._more_capabilities

    def describe(self, revision: str) -> tuple[JsonObject, JsonObject, str | None]:
        fit, newest = translator_of(self.catalog).part, self.catalog.newest
        info = fit("Implementation", self.info, newest, revision)
        capabilities = fit("ServerCapabilities", self.capabilities, newest, revision)
        if self._tasks:
            capabilities = declaring(capabilities, self.catalog, revision)
        return info, capabilities, self.instructions

    def typed_in(self, method: str, revision: str) -> str:
        return self.catalog.homes[method]

    async def respond(self, context: Context) -> Any:
        method = context.message["method"]
        handler = self._handlers.get(method)
        if not context.typed and (handler := self._extended.get(method, handler)):
            return custom_result(await handler(context, self._params(context)))
        result: Any
        if method == "tools/call":
            context.remember_arguments()
            if tool := self._tools.get(context.typed.params.name):
                if self._tasks and tool.task:
                    return await self._call_as_task(self._tasks, tool, context)
                return await self._call(tool, context)
        if self._tasks and method.startswith("tasks/"):
            return await self._tasks.respond(context)
        if method == "tools/list" and self._tools:
            return await self._list_tools(context, handler)
        if method in (SET_LEVEL, SUBSCRIBE, UNSUBSCRIBE):
            await self._keep_session_state(context, handler)
            result = None
        elif handler:
            result = await handler(context, self._params(context))
        else:
            result = self._unhandled(context)
        return self._reply(context, {} if result is None else result)

    async def _call_as_task(self, tasks: "Tasks", tool: Tool, context: Context) -> Any:
        if tool.prepare:
            await tool.prepare(context)
        call = partial(self._call, tool)
        return await tasks.call(context, call, tool.task == "required")

    async def _call(self, tool: Tool, context: Context) -> Any:
        try:
            result = await tool.call(context, context.typed.params.arguments or {})
        except ToolError as error:
            result = text_result(str(error)) | {"isError": True}
        if isinstance(result, str):
            return self._text_result(context, result)
        return self._reply(context, result)

    def _reply(self, context: Context, result: Any) -> Any:
        spoken = self._spoken(context, result)
        if spoken is result or context.stateless:
            return spoken
        return (dump(spoken),)  # it has just been validated, so needs no strict dump

    def _text_result(self, context: Context, text: str) -> Pieces:
        """Write the commonest result, which no revision changes but for its frame."""
        if context.revision not in self._frames:
            frame = dump(self._spoken(context, text_result("TEXT")))
            self._frames[context.revision] = frame.split(b'"TEXT"')
        head, tail = self._frames[context.revision]
        return head, jsontext.write(text), tail

    def _spoken(self, context: Context, result: Any) -> Any:
        method = context.message["method"]
        return context.session.interpreter.answer(method, result, context.revision)

    def _params(self, context: Context) -> Any:
        """Return a message's params as the handler's revision has them."""
        if not context.typed:
            return context.message.get("params") or {}
        session = context.session
        home = self.catalog.homes[context.message["method"]]
        if home == context.typed_in:
            return session.interpreter.params(context.typed, home)
        meta = None if context.stateless else session.meta_in(home)
        # Only what had to be tolerated differs from its model.
        message = (
            context.message if context.typed_in == context.revision else context.typed
        )
        return session.interpreter.params(message, context.typed_in, meta)

    async def _list_tools(self, context: Context, handler: Any) -> Any:
        tools = [tool.definition for tool in self._tools.values()]
        if handler:
            page = as_data(await handler(context, self._params(context)))
            first = dig(context.message, "params", "cursor") is None
            return self._listing(
                context, page | {"tools": tools * first + page["tools"]}
            )
        if context.revision not in self._listings:
            self._listings[context.revision] = written(
                self._listing(context, {"tools": tools})
            )
        return self._listings[context.revision]

    def _listing(self, context: Context, page: JsonObject) -> Any:
        listing = self._spoken(context, page)
        if not self._tasks:
            return listing
        support = {name: tool.task for name, tool in self._tools.items()}
        return marking(as_data(listing), context, support.get)

    async def _keep_session_state(self, context: Context, handler: Any) -> None:
        method, params = context.message["method"], context.typed.params
        if method != SET_LEVEL and not declares(
            self.capabilities, "resources.subscribe"
        ):
            self._unhandled(context)
        if handler:
            await handler(context, self._params(context))
        if method == SET_LEVEL:
            context.session.log_level = params.level
        else:
            self.audience.subscribe(context, params.uri, method == SUBSCRIBE)

    async def watch(self, context: Context, uri: str, wanted: bool) -> None:
        method = SUBSCRIBE if wanted else UNSUBSCRIBE
        if handler := self._handlers.get(method):
            row = self.catalog.codec(self.catalog.homes[method]).methods[method]
            await handler(context, row.params(uri=uri))

    def _unhandled(self, context: Context) -> JsonObject:
        method = context.message["method"]
        if method == "ping" and context.typed:
            return {}
        if method in _EMPTY_LISTS and declares(
            self.capabilities, self.catalog.capabilities[method]
        ):
            return {_EMPTY_LISTS[method]: []}
        if method == "tools/call" and "tools" in self.capabilities:
            raise ProtocolError(
                INVALID_PARAMS, f"Unknown tool: {quote(context.typed.params.name)}."
            )
        raise ProtocolError(METHOD_NOT_FOUND, f"This server has no {quote(method)}.")

    def notified(self, context: Context) -> None:
        method, connection = context.message["method"], context.session.connection
        if method == INITIALIZED and context.session.negotiation.agreement:
            self.audience.of_session(context)
        needed = self.catalog.capabilities.get(method)
        if not declares(context.client_capabilities, needed):
            connection.warn_once(f"The client sent {method} without declaring it.")
        if handler := self._handlers.get(method) or self._extended.get(method):
            connection.spawn(handler(context, self._params(context)))
