"""The commands, beside plain `datamodel-codegen` on the published schemas."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from mcpgen import bundled

from .harness import MCPGEN, WORK, Row, in_turns, timed

PEER = "datamodel-codegen"
DATE = "2025-11-25"


def published(date: str) -> Path:
    if not os.environ.get("MCP_SPEC_DIR"):
        raise SystemExit("Set MCP_SPEC_DIR to a checkout of the specification.")
    return Path(os.environ["MCP_SPEC_DIR"], "schema", date, "schema.json").resolve()


def plain(date: str) -> float:
    source = ("--input", published(date), "--input-file-type", "jsonschema")
    return timed(MCPGEN.with_name(PEER), *source, "--output", "plain.py")


def build(*options: str) -> float:
    shutil.rmtree(WORK / "built", ignore_errors=True)
    return timed(MCPGEN, "build", "--out", "built", *options)


def measure() -> Iterator[Row]:
    times = in_turns(
        3,
        plain=lambda: plain(DATE),
        one=lambda: build("--revision", DATE),
        file=lambda: build("--revision", f"{DATE}={published(DATE)}"),
        plain_five=lambda: sum(map(plain, bundled.dates())),
        five=build,
        check=lambda: timed(MCPGEN, "build", "--out", "built", "--check"),
    )
    once = times["plain"]
    yield Row("build one revision", times["one"], PEER, once, 1)
    yield Row("build it from the published file", times["file"], PEER, once, 1)
    yield Row(
        "build all five", times["five"], f"{PEER}, five runs", times["plain_five"], 2
    )
    yield Row("build --check, all five", times["check"], PEER, once, 5)
