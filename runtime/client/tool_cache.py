"""Holds a server's structured results against the output schemas that it lists."""

from typing import TYPE_CHECKING, Any

from ..errors import INVALID_PARAMS, InvalidReply, ProtocolError, quote
from ..protocol.data import as_data
from ..session.schemas import PeerSchema, can_validate

if TYPE_CHECKING:
    from .client import Client


class OutputSchemas:
    def __init__(self, client: "Client") -> None:
        self._client = client
        self._schemas: dict[str, Any] = {}
        """By tool, as last listed: None, JSON data, or a PeerSchema once it is used."""

    def forget(self) -> None:
        self._schemas = {}

    async def check(self, name: str, result: Any) -> None:
        """Raise InvalidReply if the result of a tool breaks its schema."""
        if result.is_error or not can_validate():
            return
        was_listed_earlier = name in self._schemas
        fault = await self._fault(name, result.structured_content)
        if fault and was_listed_earlier:  # the tool may have changed since
            self.forget()
            fault = await self._fault(name, result.structured_content)
        if fault:
            text = f"{quote(name)} broke its output schema at {fault}"
            raise InvalidReply(INVALID_PARAMS, text)

    async def _fault(self, name: str, structure: Any) -> str | None:
        try:
            if name not in self._schemas:
                tools = self._client.pages("tools/list", "tools")
                listed = {t.name: as_data(t).get("outputSchema") async for t in tools}
                self._schemas = {name: None} | listed
            if isinstance(self._schemas[name], dict):
                self._schemas[name] = PeerSchema(self._schemas[name])
            schema: PeerSchema | None = self._schemas[name]
            return schema.fault(structure, "structuredContent") if schema else None
        except (ValueError, ProtocolError, OSError) as error:
            warn = self._client.session.connection.warn_once
            warn(f"Cannot check the result of {quote(name)}. {error}")
            return None
