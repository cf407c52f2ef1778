"""The server that a command works on: `--url URL` or `-- COMMAND...`."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..errors import ToolError

if TYPE_CHECKING:
    from ..generated import Command, Http

Function = TypeVar("Function", bound=Callable[..., Any])


def target_options(function: Function) -> Function:
    """Give a command the parameters `url` and `command`."""
    url = click.option("--url", metavar="URL", help="The server's HTTP endpoint.")
    command = click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
    return url(command(function))


def reach(url: str | None, command: tuple[str, ...]) -> "Command | Http":
    """Return the target. A child gets our environment and stderr, as it would the host's."""
    from .. import generated

    if bool(url) == bool(command):
        raise ToolError("name the server once: with --url URL, or with -- COMMAND...")
    if url is None:
        return generated.Command(command, env=os.environ, stderr=sys.stderr.write)
    if not url.lower().startswith(("http://", "https://")):
        raise ToolError("--url must start with http:// or https://")
    return generated.Http(url)
