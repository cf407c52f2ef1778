"""`snapshot`, `diff` and `stubs` on 1,000 tools, beside ten times their cost on 100."""

import sys
from collections.abc import Iterator
from functools import partial

from .harness import HERE, MCPGEN, WORK, Row, in_turns, timed

SIZES = (100, 1000)


def snapshot(tools: int, edition: str = "old") -> float:
    server = sys.executable, HERE / "programs" / "many_tools.py", tools, edition
    return timed(MCPGEN, "snapshot", f"--out={edition}{tools}.json", "--", *server)


def diff(tools: int) -> float:
    return timed(MCPGEN, "diff", f"old{tools}.json", f"new{tools}.json", statuses=(1,))


def stubs(tools: int) -> float:
    (WORK / "tools.py").unlink(missing_ok=True)
    options = "--bindings=mcp_bindings", "--out=tools.py"
    return timed(MCPGEN, "stubs", f"old{tools}.json", *options)


def measure() -> Iterator[Row]:
    for tools in SIZES:
        snapshot(tools, "new")
    for job in snapshot, diff, stubs:
        small, large = in_turns(3, {str(n): partial(job, n) for n in SIZES}).values()
        what = f"{job.__name__}, 1,000 tools"
        yield Row(what, large, "ten runs on 100 tools", small * 10, 1)
