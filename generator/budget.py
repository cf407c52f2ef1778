"""Limits the processor time that a schema may cost.

A few references can multiply without end. There is no limit where there are no timer
signals. Patterns have a bound of their own, in `reading/patterns.py`.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import ToolError

MOST_SECONDS = 4.0
"""For one schema of a tool."""
MOST_REVISION_SECONDS = 10.0
"""For one step with whole revisions. The bundled ones need under a second."""
_LEAST_SECONDS = 0.1


class _Overrun(BaseException):
    """No Exception, so that no library on the way swallows it."""


def _interrupt(*_: object) -> None:
    raise _Overrun


@contextmanager
def _timer(seconds: float) -> Iterator[None]:
    if sys.platform == "win32" or threading.current_thread().name != "MainThread":
        yield
        return
    before = signal.signal(signal.SIGPROF, _interrupt)
    try:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


class Budget:
    def __init__(self) -> None:
        self._seconds = MOST_SECONDS

    @contextmanager
    def spending(self) -> Iterator[None]:
        """Run one job. Raises ToolError if it takes too long or goes too deep."""
        try:
            with _timer(self._seconds):
                yield
        except _Overrun:
            # Many costly schemas must not add up to a hang either.
            self._seconds = max(self._seconds / 2, _LEAST_SECONDS)
            raise ToolError("it takes too long") from None
        except RecursionError:
            raise ToolError("it nests too deeply") from None


@contextmanager
def revision_budget(task: str) -> Iterator[None]:
    """Refuse a task that would not end. Time never decides what a finished one gives."""
    try:
        with _timer(MOST_REVISION_SECONDS):
            yield
    except _Overrun:
        raise ToolError(f"it takes too long to {task}") from None
