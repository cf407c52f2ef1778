"""The commands, beside plain `datamodel-codegen` on the published schemas."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from functools import partial
from itertools import permutations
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
        8,
        {
            "plain": lambda: plain(DATE),
            "one": lambda: build("--revision", DATE),
            "file": lambda: build("--revision", f"{DATE}={published(DATE)}"),
            "plain_five": lambda: sum(map(plain, bundled.dates())),
            "five": build,
            "check": lambda: timed(MCPGEN, "build", "--out", "built", "--check"),
        },
    )
    once = times["plain"]
    yield Row("build one revision", times["one"], PEER, once, 1)
    yield Row("build it from the published file", times["file"], PEER, once, 1)
    yield Row(
        "build all five", times["five"], f"{PEER}, five runs", times["plain_five"], 2
    )
    yield Row("build --check, all five", times["check"], PEER, once, 5)
    yield from _diffs(once)


def diff(*sources: object) -> float:
    return timed(MCPGEN, "diff", *sources, statuses=(0, 1))


def enlarged(date: str, times: int) -> Path:
    """Write a schema that has every method and definition `times` times."""
    document = json.loads(bundled.schema_text(date))
    definitions, text = document["$defs"], json.dumps(document["$defs"])
    for n in range(1, times):
        renamed = re.sub(r'"#/\$defs/', f'"#/$defs/Copy{n}', text)
        for name, node in json.loads(renamed).items():
            if "const" in (method := node.get("properties", {}).get("method", {})):
                method["const"] += str(n)
            definitions[f"Copy{n}{name}"] = node
        for name in "ClientRequest", "ServerRequest", "ServerNotification":
            definitions[name]["anyOf"].append({"$ref": f"#/$defs/Copy{n}{name}"})
    path = WORK / f"{date}x{times}.json"
    path.write_text(json.dumps(document))
    return path


def _diffs(once: float) -> Iterator[Row]:
    pairs = {" ".join(p): partial(diff, *p) for p in permutations(bundled.dates(), 2)}
    yield Row("diff, the slowest pair", max(in_turns(3, pairs).values()), PEER, once, 3)
    small, large = ([enlarged(d, n) for d in ("2025-06-18", DATE)] for n in (1, 10))
    times = in_turns(
        8, {"small": partial(diff, *small), "large": partial(diff, *large)}
    )
    yield Row(
        "diff, ten times the size",
        times["large"],
        "ten usual diffs",
        times["small"] * 10,
        1,
    )
