"""Put the table on stdin into docs/performance.md, and draw the README's chart from it."""

import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
HEADLINES = {
    "decode 200 tools": "decode 200 tools",
    "stdio 2026-07-28: first result": "first result",
    "stdio 2026-07-28: list 200 tools": "stdio, list 200 tools",
    "stdio 2026-07-28: pipelined call": "stdio, pipelined",
    "stdio 2026-07-28: 1 MiB call": "stdio, 1 MiB",
    "HTTP 2026-07-28: call, 1 tool": "HTTP",
    "stdio client: serial call": "client, serial",
    "stdio client: call, 50 at once": "client, 50 at once",
}


def chart(table: str) -> str:
    ratios = {}
    for line in table.splitlines():
        what, _, python, *_, others = line.split("|")[1:-1]
        if ratio := re.search(r"([0-9.]+)x", python + others):
            ratios[what.strip()] = float(ratio[1])
    labels = [f"{label}: {ratios[what]}x" for what, label in HEADLINES.items()]
    return (
        "```mermaid\nxychart-beta horizontal\n"
        '  title "Times as fast as the official Python SDK"\n'
        f"  x-axis {json.dumps(labels)}\n"
        f"  bar {[ratios[what] for what in HEADLINES]}\n```"
    )


def replace(page: str, pattern: str, text: str) -> None:
    old = (ROOT / page).read_text("utf-8")
    new = re.sub(pattern, lambda _: text, old, count=1, flags=re.S)
    (ROOT / page).write_text(new, "utf-8")


table = sys.stdin.read()
replace("README.md", r"```mermaid\n.*?```", chart(table))
replace("docs/performance.md", r"\| Work \|.*?\n\n", f"{table}\n")
