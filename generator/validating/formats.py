"""A report as terminal text, Markdown, JSON and GitHub annotations, a line at a time."""

import json
from collections.abc import Iterator

import click

from ..reporting import COLOURS, LEVELS, annotation, inert, totals
from ..text import code, counted, printable
from .report import Report
from .rules import Finding


def _summary(report: Report) -> str:
    verdict = totals(report.counts) if report.counts else "no faults"
    return f"{counted(report.messages, 'message')}, {verdict}."


def _sentence(finding: Finding) -> str:
    _, connection, sender, fault = finding
    place = [
        sender and f"from the {sender}",
        connection and f"on {code(connection)}",
        fault.path and f"at {code(fault.path)}",
    ]
    where = " ".join(filter(None, place))
    return f"{where[0].upper()}{where[1:]}: {fault.text}" if where else fault.text


def as_text(report: Report) -> Iterator[str]:
    name = printable(report.capture.name)
    for finding in report:
        fault = finding.fault
        rule = click.style(f"{fault.level} {fault.rule}", fg=COLOURS[fault.level])
        yield f"{name}:{finding.line}: {rule}\n  {_sentence(finding).replace('`', '')}"
    yield f"{name}: {_summary(report)}"


def as_markdown(report: Report) -> Iterator[str]:
    yield from (inert(f"## {code(report.capture.name)}"), "")
    for finding in report:
        fault = finding.fault
        yield inert(
            f"- Line {finding.line}, **{fault.level}**. {_sentence(finding)} ({fault.rule})"
        )
    if report.counts:
        yield ""
    yield _summary(report)


def as_json(report: Report) -> Iterator[str]:
    yield '{"findings": ['
    comma = " "  # it leads, since no finding knows that it is the last
    for line, connection, sender, fault in report:
        yield comma + json.dumps(
            {
                "rule": fault.rule,
                "level": fault.level,
                "line": line,
                "connection": connection,
                "sender": sender,
                "path": fault.path,
                "message": fault.text,
            }
        )
        comma = ","
    counts = json.dumps({level: report.counts[level] for level in LEVELS})
    yield f'], "messages": {report.messages}, "counts": {counts}}}'


def as_github(report: Report) -> Iterator[str]:
    path = report.capture.path
    for finding in report:
        fault = finding.fault
        place = {"file": path, "line": finding.line} if path else {}
        title = fault.rule if path else f"{fault.rule}: line {finding.line}"
        yield annotation(fault.level, _sentence(finding), **place, title=title)


FORMATS = {
    "text": as_text,
    "markdown": as_markdown,
    "json": as_json,
    "github": as_github,
}
