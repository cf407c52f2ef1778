"""Runs the command, and imports what it built."""

import importlib.util
import itertools
import json
import sys
from pathlib import Path

from click.testing import CliRunner

from mcpgen.cli import main

from . import spec

NEW = "2031-01-01"
_numbers = itertools.count()


def mcpgen(*arguments, status=0, input=None):
    """Run the command, demand an exit status, and return what it printed."""
    arguments = [str(argument) for argument in arguments]
    result = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    if status == 2 and not result.output.startswith("Usage"):
        assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.output


def load(folder="mcp_bindings"):
    """Import a package under a name of its own."""
    name = f"built_{next(_numbers)}"
    found = importlib.util.spec_from_file_location(
        name, Path(folder, "__init__.py").resolve()
    )
    sys.modules[name] = module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


def contents(folder="mcp_bindings"):
    paths = (p for p in Path(folder).rglob("*") if p.is_file() and p.suffix != ".pyc")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_schema(document, name="schema.json"):
    Path(name).write_text(json.dumps(document), encoding="utf-8")
    return name


def with_definitions(definitions, date="2025-03-26"):
    document = spec.ours(date)
    document["$defs"] |= definitions
    return document


def build_new(document, *arguments, status=0):
    """Build `document` as a revision that the tool has never seen."""
    source = f"{NEW}={write_schema(document)}"
    return mcpgen("build", "--revision", source, *arguments, status=status)
