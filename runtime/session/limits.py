"""How much a connection puts up with."""

from dataclasses import dataclass

FOREVER = 1e9
"""A wait without end, in seconds that a timer can still hold."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """How much a connection puts up with. Times are in seconds."""

    message_bytes: int = 64 << 20
    in_flight: int = 10_000
    """Requests served at once. One more is refused."""
    timeout: float = 60
    """The wait for an answer. Each report of progress starts it again."""
    longest_wait: float = 600
    """The wait for an answer whatever the progress, and for a person's input."""
    rounds: int = 32
    """Rounds of input in one call."""

    @property
    def too_large(self) -> str:
        """What is said of a message past `message_bytes`."""
        return f"A message may have at most {self.message_bytes} bytes."
