"""Memory over a million calls. The program checks every reply."""

import shutil
import sys
from collections.abc import Iterator

from tests.support import peers

from .harness import HERE, WORK, Row


def measure() -> Iterator[Row]:
    program = shutil.copy(HERE / "programs/soak_loop.py", WORK)
    early, late = map(str.split, peers.run(sys.executable, program).splitlines())
    for side, before, after in zip(("client", "server"), early, late, strict=True):
        what = f"soak: {side} after a million calls"
        yield Row(what, float(after), "itself after 100,000", float(before), 0.95, "MB")
