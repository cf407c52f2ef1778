"""What a client needs of any way to reach a server."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

from ..protocol.header_arguments import HeaderArguments
from .channel import Channel
from .connection import Connection


class Transport:
    """One attempt to reach a server."""

    channel: Channel
    """Set by `open`."""
    has_request_streams = False
    """Whether each request has a stream and headers of its own, as on HTTP."""
    is_new_process = False
    """Whether it starts the server, so that a second attempt meets a fresh one."""

    # The client's session sets these three.
    reinitialize: Callable[[], Awaitable[None]]
    """Opens a new session in place of one that the server has lost."""
    restore: Callable[[], Awaitable[None]]
    """Gives the new session the subscriptions and log level of the last."""
    header_arguments: Mapping[str, HeaderArguments]
    """For each listed tool, the arguments that go into headers."""

    async def open(self, connection: Connection) -> None:
        """Set `channel`, and from now on pass incoming messages to `connection`."""
        raise NotImplementedError

    def negotiated(self, revision: str, *, stateless: bool) -> None:
        """Called when negotiation has ended."""

    async def close(self) -> None:
        raise NotImplementedError


class Reachable(Protocol):
    """A client's target: a `Command`, an `Http`, or a server in this process."""

    def _transport(self) -> Transport: ...
