"""Tunes a process whose whole work is to serve. Only `run` and `run_http` use it."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 10_000


@contextmanager
def tuned_for_serving() -> Iterator[None]:
    # Freeing one 31 MiB block raises glibc's mmap threshold, so later buffers are reused.
    # That makes large messages four times as quick. The block is never touched.
    bytes(31 << 20)
    # By default, a few long lists make the collector scan every loaded module, and one
    # burst of calls makes it scan those calls several times.
    young, *older = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(young and max(young, _YOUNG_OBJECTS), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
        gc.unfreeze()
