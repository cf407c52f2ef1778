"""What can still be told of a message that cannot be parsed, from its two ends."""

import re
from contextlib import suppress

from .. import jsontext
from ..errors import ProtocolError
from .transport import Id

ENDS = 1024
"""How many bytes are read at each end."""

_ID = rb'"id"\s*:\s*(-?[0-9]{1,19}|"[^"\\]{0,200}")\s*'
_PLAIN_MEMBER = rb'"\w+"\s*:\s*"[^"]*"\s*'
_ID_AT_HEAD = re.compile(rb"\A[^{]{0,4}\{\s*(?:%b,\s*)*%b[,}]" % (_PLAIN_MEMBER, _ID))
_ID_AT_TAIL = re.compile(rb"%b(?:,\s*%b)*\}\s*\Z" % (_ID, _PLAIN_MEMBER))
_KIND = re.compile(rb'"(method|result|error)"\s*:')


def salvaged_id(text: bytes) -> Id | None:
    if found := _ID_AT_HEAD.search(text[:ENDS]) or _ID_AT_TAIL.search(text[-ENDS:]):
        with suppress(ProtocolError):
            id: Id = jsontext.parse(found[1])
            return id
    return None


def seems_a_response(text: bytes) -> bool:
    kind = _KIND.search(text[:ENDS])
    return kind is not None and kind[1] != b"method"
