"""The package's logger, and what of a crash goes there instead of to the peer."""

import logging

from ..codec import readable_id
from ..errors import INTERNAL_ERROR, InvalidReply, ProtocolError, RemoteError, quote
from ..protocol.data import JsonObject, dig

log = logging.getLogger(__name__.rpartition("._runtime")[0] or __name__)


def as_refusal(request: JsonObject, crash: BaseException) -> ProtocolError:
    """Return what a peer is told of a handler's exception. A crash is logged instead."""
    id = readable_id(request)
    # What another peer told a handler is as internal as any other crash.
    is_hearsay = isinstance(crash, RemoteError | InvalidReply)
    if isinstance(crash, ProtocolError) and not is_hearsay:
        return ProtocolError(crash.code, crash.message, crash.data, id)
    subject = quote(request["method"])
    if name := dig(request, "params", "name"):
        subject += f" for {quote(name)}"
    log.error("The handler of %s failed.", subject, exc_info=crash)
    return ProtocolError(INTERNAL_ERROR, "Internal error.", id=id)
