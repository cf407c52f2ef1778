"""Who made a request."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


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
