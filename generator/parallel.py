"""Runs independent jobs on several cores, where that costs no second start-up."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def map_in_parallel(
    work: Callable[[Job], Outcome], jobs: Sequence[Job]
) -> list[Outcome]:
    workers = min(len(jobs), os.cpu_count() or 1)
    # Only a fork inherits the imports, and it is safe only on Linux and with one thread.
    if workers < 2 or sys.platform != "linux" or threading.active_count() > 1:
        return list(map(work, jobs))
    try:
        pool = ProcessPoolExecutor(
            workers, multiprocessing.get_context("fork"), _watch_parent
        )
    except (OSError, NotImplementedError):  # a sandbox without semaphores
        return list(map(work, jobs))
    with pool:
        return list(pool.map(work, jobs))


def _watch_parent() -> None:
    """End this worker when the command is killed, or it would wait for ever."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
