"""What to build: the command line's options over those in pyproject.toml."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import bundled
from .errors import ToolError
from .files import read_toml
from .sources import Request

_SETTINGS = {
    "revisions": (list, "a list of strings"),
    "extensions": (list, "a list of strings"),
    "api": (str, "a string"),
    "out": (str, "a string"),
    "models-only": (bool, "true or false"),
}


@dataclass(frozen=True)
class Options:
    revisions: dict[str, Request]
    """By date, oldest first."""
    extensions: list[Request]
    api: str
    out: Path
    models_only: bool

    @property
    def requests(self) -> dict[str, Request]:
        """Every schema to read, by slot: the name under which a download is saved."""
        numbered = {f"extension-{n}": r for n, r in enumerate(self.extensions, 1)}
        return self.revisions | numbered


def choose_options(
    revisions: tuple[str, ...],
    extensions: tuple[str, ...],
    api: str | None,
    out: Path | None,
    models_only: bool | None,
) -> Options:
    """Fill in what the command line left open, from the project and the defaults."""
    root, settings = _project_settings()
    requests = [Request.parse(text) for text in revisions]
    if not requests:
        stated = settings.get("revisions", bundled.dates())
        requests = [_anchored(Request.parse(text), root) for text in stated]
    by_date: dict[str, Request] = {}
    for request in sorted(requests, key=lambda request: str(request.date)):
        if by_date.setdefault(str(request.date), request) != request:
            raise ToolError(f"revision {request.date} is given with two sources")
    api = api or settings.get("api") or max(by_date)
    if api not in by_date:
        raise ToolError(f"--api {api} is not among the revisions: {', '.join(by_date)}")
    added = [Request(None, text) for text in extensions]
    if not added:
        stated = settings.get("extensions", [])
        added = [_anchored(Request(None, text), root) for text in stated]
    if models_only is None:
        models_only = bool(settings.get("models-only"))
    out = out or root / settings.get("out", "mcp_bindings")
    return Options(by_date, added, api, out, models_only)


def _anchored(request: Request, root: Path) -> Request:
    if request.location is None or request.url:
        return request
    return replace(request, location=str(root / request.path))


def _project_settings() -> tuple[Path, dict[str, Any]]:
    """Return `[tool.mcpgen]` of the nearest pyproject.toml, and that file's folder."""
    for height in range(len(Path.cwd().parts)):
        path = Path(*[".."] * height, "pyproject.toml")
        if path.is_file():
            tool = read_toml(path).get("tool")
            if isinstance(tool, dict) and "mcpgen" in tool:
                return path.parent, _checked(tool["mcpgen"], f"{path}: [tool.mcpgen]")
            break
    return Path(), {}


def _checked(settings: Any, where: str) -> dict[str, Any]:
    if not isinstance(settings, dict):
        raise ToolError(f"{where} must be a table")
    for key, value in settings.items():
        if key not in _SETTINGS:
            raise ToolError(f"{where} has no {key}; it takes {', '.join(_SETTINGS)}")
        kind, wanted = _SETTINGS[key]
        items = value if isinstance(value, list) else []
        if not isinstance(value, kind) or not all(isinstance(i, str) for i in items):
            raise ToolError(f"{where}: {key} must be {wanted}, with any date in quotes")
        if value in ("", []):
            raise ToolError(f"{where}: {key} is empty")
        if isinstance(value, str) and "\0" in value:
            raise ToolError(f"{where}: {key} holds a NUL character")
    return settings
