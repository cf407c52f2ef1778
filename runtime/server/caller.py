"""Who made a request, as far as the transport can tell."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Caller:
    """What one request's token proves. The token itself never reaches a handler."""

    issuer: str
    subject: str
    scopes: frozenset[str] = frozenset()
    claims: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def id(self) -> str:
        """The same for all of a caller's tokens. Subjects are unique only in an issuer."""
        return json.dumps([self.issuer, self.subject])


class Access(Protocol):
    """What the credentials of one request allow."""

    caller: Caller

    def may_read(self, uri: str) -> bool:
        """Say whether the caller may know of this resource."""
        ...

    async def expired(self) -> None:
        """Return once the credentials are no longer valid."""
