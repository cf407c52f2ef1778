"""The files that ship with the tool: schemas, side data, templates and the runtime."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent


def text(path: str) -> str:
    """Return a file of the tool, with LF line ends however it was checked out."""
    return (ROOT / path).read_text(encoding="utf-8")


def paths(folder: str, pattern: str) -> list[str]:
    """List the matching files under `folder`, in the same order on every system."""
    found = (ROOT / folder).glob(pattern)
    return sorted(path.relative_to(ROOT).as_posix() for path in found)


@cache
def dates() -> tuple[str, ...]:
    """Return the bundled revisions, oldest first."""
    return tuple(Path(path).stem for path in paths("schema", "????-??-??.json"))


def schema_text(date: str) -> str:
    return text(f"schema/{date}.json")


@cache
def side_data(name: str) -> dict[str, Any]:
    """Return one of the TOML files beside the schemas."""
    return tomllib.loads(text(f"schema/{name}.toml"))
