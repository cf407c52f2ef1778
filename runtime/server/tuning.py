"""What makes the interpreter quicker at moving messages."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 10_000


def keep_large_buffers() -> None:
    """Make large messages 4x as quick on glibc.

    It maps fresh pages for each large buffer, and so for each of asyncio's reads, until it
    has freed a larger one. This one is never touched, and of the largest size that counts.
    """
    bytes(31 << 20)


@contextmanager
def collecting_less() -> Iterator[None]:
    """For a process whose whole work is to serve.

    By default, the collector looks through every loaded module for each few long lists,
    and through the calls in hand several times in one burst.
    """
    young, *older = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(young and max(young, _YOUNG_OBJECTS), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
        gc.unfreeze()
