"""What a client knows of a server's tools, from their list."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from ..errors import INVALID_PARAMS, InvalidReply, ProtocolError, quote
from ..protocol.data import JsonObject, dig
from ..protocol.header_arguments import HeaderArguments, header_arguments
from ..protocol.names import LIST_TOOLS
from ..session.schemas import can_validate
from .pagination import pages
from .peer_schemas import PeerSchema


class ToolCache:
    """Lists the tools when one is first needed, and keeps them until they change."""

    def __init__(
        self,
        fetch: Callable[[JsonObject], Awaitable[JsonObject]],
        warn: Callable[[str], None],
    ) -> None:
        self._fetch, self._warn = fetch, warn
        self._definitions: dict[str, JsonObject] = {}
        self._output_schemas: dict[str, PeerSchema] = {}
        self.uses_headers = False
        """Whether the transport copies arguments into headers."""
        self.header_arguments: dict[str, HeaderArguments] = {}

    def clear(self) -> None:
        self._definitions, self._output_schemas = {}, {}

    async def definition(self, name: str) -> JsonObject:
        """Return a tool as the server lists it, or `{}` if it does not."""
        if name not in self._definitions:
            listed: dict[str, JsonObject] = {}
            async for page in pages(LIST_TOOLS, self._fetch):
                for tool in _tools_of(self.note_headers(page)):
                    listed.setdefault(str(dig(tool, "name")), tool)
            self._definitions, self._output_schemas = {name: {}} | listed, {}
        return self._definitions[name]

    def note_headers(self, page: JsonObject) -> JsonObject:
        """Note the headers of a page's tools. Return it without those that mark them wrongly."""
        if not (self.uses_headers and _tools_of(page)):
            return page
        usable = []
        for tool in page["tools"]:
            name = str(dig(tool, "name"))
            try:
                self.header_arguments[name] = header_arguments(dig(tool, "inputSchema"))
            except ValueError as fault:
                self._warn(f"Left out the tool {quote(name)}: {fault}")
            else:
                usable.append(tool)
        return page | {"tools": usable}

    async def check_output(self, name: str, result: Any) -> None:
        """Raise InvalidReply if the result of a tool breaks its output schema."""
        if result.is_error or not can_validate():
            return
        earlier, structure = self._definitions.get(name), result.structured_content
        fault = await self._output_fault(name, structure)
        if fault and earlier:  # the tool may have changed since it was listed
            self.clear()
            with suppress(ProtocolError, OSError):
                if await self.definition(name) != earlier:
                    fault = await self._output_fault(name, structure)
        if fault:
            text = f"{quote(name)} broke its output schema at {fault}"
            raise InvalidReply(INVALID_PARAMS, text)

    async def _output_fault(self, name: str, structure: Any) -> str | None:
        try:
            schema = dig(await self.definition(name), "outputSchema")
            if not isinstance(schema, dict):
                return None
            if name not in self._output_schemas:
                self._output_schemas[name] = PeerSchema(schema)
            return self._output_schemas[name].fault(structure, "structuredContent")
        except (ValueError, ProtocolError, OSError) as error:
            self._warn(f"Cannot check the result of {quote(name)}. {error}")
            return None


def _tools_of(page: JsonObject) -> list[Any]:
    tools = page.get("tools")
    return tools if isinstance(tools, list) else []
