"""How a folder differs from the package that a build would write."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path

from .folder import Folder


def find_drift(folder: Folder, files: Mapping[str, str]) -> dict[str, str]:
    """Return each path that differs, with how: stale, edited, missing or left over."""
    drift = {}
    for path, text in files.items():
        content = folder.read(path)
        if content is None:
            drift[path] = "missing"
        elif content != text.encode():
            edited = folder.is_recorded(path) and not folder.is_untouched(path)
            drift[path] = "edited" if edited else "stale"
    return drift | dict.fromkeys(folder.left_over(files), "left over")


def diff_lines(path: Path, present: str | None, wanted: str | None) -> Iterator[str]:
    """Yield the unified diff from a file as it is to how it should be. None is no file."""
    return difflib.unified_diff(
        _lines(present or ""),
        _lines(wanted or ""),
        "/dev/null" if present is None else path.as_posix(),
        "/dev/null" if wanted is None else path.as_posix(),
        lineterm="",
    )


def _lines(text: str) -> list[str]:
    *whole, rest = text.split("\n")
    return [*whole, f"{rest} (no line end)"] if rest else whole
