"""What one connection has agreed so far: its revision, its capabilities, its handshake."""

from collections.abc import Sequence
from typing import Any

from ..generated import _CATALOG
from ..generated._runtime.methods import OTHER_SIDE, Side
from ..generated._runtime.protocol.capabilities import missing_capability
from ..generated._runtime.protocol.data import dig
from ..generated._runtime.protocol.names import (
    CLIENT_CAPABILITIES,
    DISCOVER,
    INITIALIZE,
    INITIALIZED,
    PROTOCOL_VERSION,
)
from ..text import code
from .rules import Fault
from .tables import HANDSHAKE, STATELESS


class Lifecycle:
    """Its methods add what they find to `faults`."""

    def __init__(self, told: str | None, recorded: bool, faults: list[Fault]) -> None:
        self._told = (told,) if told else None
        self._recorded = recorded
        self._faults = faults
        self.asked = self.agreed = self._initialized = self._stateless = False
        self.revisions: Sequence[str] = self._told or HANDSHAKE + STATELESS
        """What a message that names none may be in, likeliest first. Empty if unknown."""
        self.capabilities: dict[Side, Any] = {}

    def call(
        self, method: str, params: Any, sender: Side | None, is_request: bool
    ) -> Sequence[str] | None:
        """Take a request or notification. Return the revisions that it names itself."""
        if method == INITIALIZE and sender == "client":
            return self._ask(params)
        meta = params.get("_meta") if type(params) is dict else None
        stated = meta.get(PROTOCOL_VERSION) if type(meta) is dict else None
        if is_request and type(stated) is str and stated not in HANDSHAKE:
            named = self._known(stated, STATELESS, "params._meta")
            if method == DISCOVER:  # a probe, which a server of any revision may get
                return named
            if named:
                self._go_stateless(named)
            return self._told or named
        if method == DISCOVER:
            return STATELESS
        if not (self._initialized or self._stateless):
            self._check_order(method, sender, is_request)
        return None

    def client_capabilities(self, params: Any) -> Any:
        stated = dig(params, "_meta", CLIENT_CAPABILITIES) if self._stateless else None
        return self.capabilities.get("client") if stated is None else stated

    def _ask(self, params: Any) -> Sequence[str]:
        if self.asked:
            text = "This connection has had its `initialize`."
            self._faults.append(Fault("repeated-initialize", "method", text))
        self.asked, self._stateless = True, False
        self.capabilities["client"] = dig(params, "capabilities")
        wanted = dig(params, "protocolVersion")
        # The server may answer with another, and its answer may not be in the capture.
        likely = sorted(HANDSHAKE, key=lambda revision: revision != wanted)
        if not self.agreed:
            self.revisions = self._told or likely
        return self._told or likely[:1]

    def _go_stateless(self, named: Sequence[str]) -> None:
        self._stateless = True
        if not self._told:
            # One connection can carry both eras.
            agreed = self.revisions[:1] if self.agreed else []
            self.revisions = [*(r for r in agreed if r in HANDSHAKE), *named]

    def opened(self, method: str, result: Any) -> None:
        """Take the result of `initialize` or `server/discover`."""
        if method == INITIALIZE:
            self.agreed, self._stateless = True, False
            offered = dig(result, "protocolVersion")
            if not self._told and type(offered) is str:
                path = "result.protocolVersion"
                self.revisions = self._known(offered, HANDSHAKE, path)
        elif self.asked or self.agreed:
            return
        elif type(versions := dig(result, "supportedVersions")) is list:
            named = [revision for revision in STATELESS if revision in versions]
            if named:
                self._go_stateless(named)
        self.capabilities["server"] = dig(result, "capabilities")

    def refused(self) -> None:
        """Take an error in answer to `initialize`, after which a client may try again."""
        self.asked = self.agreed

    def _known(self, revision: str, era: Sequence[str], path: str) -> Sequence[str]:
        if revision in era:
            return (revision,)
        how = "with" if era is HANDSHAKE else "without"
        text = (
            f"mcpgen knows no revision {code(revision)} {how} a handshake, "
            "so only the frames of its messages are checked."
        )
        self._faults.append(Fault("unknown-revision", path, text, once=True))
        return ()

    def _check_order(self, method: str, sender: Side | None, is_request: bool) -> None:
        if method == INITIALIZED:
            self._initialized = self.asked
        elif not is_request or method == "ping":
            return
        if not self.asked:
            # Plain input may start in the middle of a session.
            if self._recorded and any(r in HANDSHAKE for r in self.revisions):
                text = "It comes before `initialize`, and names no revision."
                self._faults.append(Fault("not-initialized", "method", text, once=True))
        elif is_request and (self._recorded or sender == "client"):
            text = f"The {sender} sends a request before {code(INITIALIZED)}."
            self._faults.append(Fault("early-request", "method", text, once=True))

    def check_capability(
        self, method: str, params: Any, sender: Side, revision: str, client: Any
    ) -> None:
        """Check a call against what was declared. `client` is the client's part of that."""
        row = _CATALOG.codec(revision).methods.get(method)
        if row is None or row.capability is None or sender not in row.senders:
            return
        owner = OTHER_SIDE[sender] if row.kind == "request" else sender
        if row.capability.startswith("elicitation"):
            owner = "client"  # even for the server's notification
        declared = client if owner == "client" else self.capabilities.get(owner)
        if type(declared) is not dict:
            return
        if missing := missing_capability(row, params, declared):
            text = f"{code(method)} needs {code(missing)}, which the {owner} did not declare."
            self._faults.append(Fault("undeclared-capability", "", text, once=True))
