"""Requests in the stateless revisions, each of which says all that the server knows."""

from typing import Any

from ..errors import NotNegotiated
from ..jsontext import Pieces
from ..protocol.data import JsonObject, as_data, custom_result, dig, with_default_meta
from ..protocol.input_required import InputRequired, Round
from ..protocol.names import (
    CLIENT_CAPABILITIES,
    CLIENT_INFO,
    DISCOVER,
    LISTEN,
    LOG_LEVEL,
    SERVER_INFO,
)
from ..protocol.notifications import LogLevel
from .client_input import can_have_rounds, enter_round, message_for, next_round
from .request import Request, Written
from .service import Service


class StatelessRequest(Request):
    stateless = True
    service: Service

    async def respond(self) -> Pieces:
        if self.service.is_per_client:
            self.service = await self.service.for_client(self)
        service, method, revision = self.service, self.method, self.revision
        try:
            if method == DISCOVER:
                result = self.session.negotiation.result
                description = service.describe(revision)
                return self.write(result(method, revision, *description), revision)
            if method == LISTEN:
                return self.write(await service.subscriptions.listen(self), revision)
            params = self.message.get("params") or {}
            if self.model and ("requestState" in params or "inputResponses" in params):
                self._resume(params)
            return self.write(await service.respond(self))
        except InputRequired as asking:
            return self.write(self._input_required(asking), revision)
        finally:
            self.is_answered = True

    def write(self, result: Any, source: str | None = None) -> Written:
        """Each result names the server in its `_meta`, and has a `resultType`."""
        if type(result) is Written:
            return result
        meta, ending = self.service.result_meta(self.revision)
        own_meta = _meta_of(result)
        if self.model and own_meta is None:  # add it to the text, without a copy
            [text] = super().write(result, source)
            return Written((memoryview(text)[:-1], ending))
        if not (self.model and dig(as_data(own_meta), SERVER_INFO)):
            data = {"resultType": "complete"} | custom_result(result)
            result = with_default_meta(data, meta)
        return super().write(result, source)

    def _input_required(self, asking: InputRequired) -> JsonObject:
        """Return the result that holds a round's questions, and the state to resume with."""
        if not can_have_rounds(self):
            raise RuntimeError(f"{self.method} cannot ask for input.") from asking
        messages = {key: message_for(self, q) for key, q in asking.questions.items()}
        round, session = next_round(self, asking), self.session
        sent = self.before_hook or self.message
        sealed = session.signer.seal(round, sent, session.caller_id)
        result = {"resultType": "input_required", "requestState": sealed}
        return result | ({"inputRequests": messages} if messages else {})

    def _resume(self, params: JsonObject) -> None:
        """Enter the round that the request's state and answers lead to."""
        session = self.session
        sealed, fresh = params.get("requestState"), params.get("inputResponses") or {}
        if not isinstance(sealed or "", str) or not isinstance(fresh, dict):
            return  # stray members of a method that has no rounds
        if sealed:
            sent = self.before_hook or self.message
            round = session.signer.open(sealed, sent, session.caller_id)
        else:  # a client may answer before it is asked
            rows = session.catalog.codec(self.revision).methods.items()
            methods = {row.results[0]: name for name, row in rows if row.embedded}
            typed = getattr(self.model.params, "input_responses", None) or {}
            round = Round(asked={key: methods[type(a)] for key, a in typed.items()})
        round.answers |= {key: fresh[key] for key in round.asked if key in fresh}
        enter_round(self, round)

    async def request_client(self, message: JsonObject, timeout: float | None) -> Any:
        raise NotNegotiated(f"In {self.revision} a server sends no requests.")

    @property
    def client_capabilities(self) -> JsonObject:
        return self.meta.get(CLIENT_CAPABILITIES) or {}

    @property
    def client_info(self) -> JsonObject | None:
        return self.meta.get(CLIENT_INFO)

    @property
    def log_level(self) -> LogLevel | None:
        """A log names no request, so a late one would pass for another request's."""
        return None if self.is_answered else self.meta.get(LOG_LEVEL)


def _meta_of(result: Any) -> Any:
    if isinstance(result, dict):
        return result.get("_meta")
    return getattr(result, "meta", None)
