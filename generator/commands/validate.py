"""`mcpgen validate`: the faults in captured traffic."""

import click

from ..console import print_report
from ..errors import ToolError
from ..generated import REVISIONS
from ..reporting import FAILING
from ..text import listed
from ..validating.capture import Capture
from ..validating.formats import FORMATS
from ..validating.report import Report


def validate(file: str, revision: str | None, format: str, fail_on: str) -> bool:
    """Print each fault as it is found. Return whether the traffic passes."""
    if revision is not None and revision not in REVISIONS:
        raise ToolError(f"--revision must be {listed(REVISIONS)}, not {revision}")
    with click.open_file(file, "rb") as stream:
        report = Report(Capture(stream, None if file == "-" else file), revision)
        print_report(FORMATS[format](report))
    return not any(report.counts[level] for level in FAILING[fail_on])
