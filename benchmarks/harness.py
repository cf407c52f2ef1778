"""What every suite shares: a compiled package to time, and fair turns."""

import compileall
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import mcpgen
from tests.support import peers

HERE = Path(__file__).parent
MCPGEN = Path(sys.executable).with_name("mcpgen")
WORK = peers.CACHE / "bench"
PYTHON, TYPESCRIPT, FLOOR = "Python SDK", "TypeScript SDK", "Floor"

Side = TypeVar("Side")


@dataclass(frozen=True)
class Row:
    """One comparison. Lower is better on both sides: seconds, unless `unit` is set."""

    what: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None
    unit: str = ""


def prepare() -> None:
    """Put a fresh package in WORK, and compile it and the tool as installers do."""
    shutil.rmtree(WORK, ignore_errors=True)
    shutil.copytree(HERE.parent / "generated", WORK / "mcp_bindings")
    for folder in WORK, Path(mcpgen.__file__).parent:
        compileall.compile_dir(folder, quiet=1)


def timed(*command: object, statuses: tuple[int, ...] = (0,)) -> float:
    """Return the seconds that a command takes, start-up included."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), cwd=WORK, capture_output=True)
    assert done.returncode in statuses, done.stderr.decode()
    return time.perf_counter() - start


def in_turns(rounds: int, jobs: dict[Side, Callable[[], float]]) -> dict[Side, float]:
    """Run the jobs in turn, so that drift hits all alike. Return each one's lower quartile.

    A shared machine has slow spells, and a median falls now inside them and now outside.
    """
    results = [{name: job() for name, job in jobs.items()} for _ in range(rounds)]
    return {name: sorted(r[name] for r in results)[rounds // 4] for name in jobs}
