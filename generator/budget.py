"""Limits the processor time that one of a server's schemas may cost.

A pattern can backtrack for years, and a few references can multiply without end. Only a
signal stops a running match, so there is no limit where there are no timer signals.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import ToolError

MOST_SECONDS = 4.0
_LEAST_SECONDS = 0.1


class _Overrun(BaseException):
    """No Exception, so that no library on the way swallows it."""


def _interrupt(*_: object) -> None:
    raise _Overrun


class Budget:
    def __init__(self) -> None:
        self._seconds = MOST_SECONDS

    @contextmanager
    def spending(self) -> Iterator[None]:
        """Run one job. Raises ToolError if it takes too long or goes too deep."""
        try:
            with self._timer():
                yield
        except _Overrun:
            # Many costly schemas must not add up to a hang either.
            self._seconds = max(self._seconds / 2, _LEAST_SECONDS)
            raise ToolError("it takes too long") from None
        except RecursionError:
            raise ToolError("it nests too deeply") from None

    @contextmanager
    def _timer(self) -> Iterator[None]:
        if sys.platform == "win32" or threading.current_thread().name != "MainThread":
            yield
            return
        before = signal.signal(signal.SIGPROF, _interrupt)
        try:
            signal.setitimer(signal.ITIMER_PROF, self._seconds)
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, before)
