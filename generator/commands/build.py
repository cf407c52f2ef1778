"""`mcpgen build`: write a package, or check that it is up to date."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from .. import __version__, bundled
from ..errors import ToolError
from ..files import decode_text
from ..options import Options
from ..sources import Source
from ..text import code, counted
from ..vendoring.drift import diff_lines, find_drift
from ..vendoring.folder import Folder
from ..vendoring.manifest import (
    NAME,
    DamagedManifest,
    Manifest,
    describe_inputs,
    digest,
    read_manifest,
)
from .collecting import uncollected

if TYPE_CHECKING:
    from ..reading.extension import Extension
    from ..reading.revision import Revision

_TASKS = "io.modelcontextprotocol/tasks"
Say = Callable[[str], None]


def build(options: Options, say: Say, *, force: bool, refresh: bool) -> None:
    """Write the package."""
    try:
        before = read_manifest(options.out)
    except DamagedManifest:
        if not force:
            raise
        before = None
    folder = Folder(options.out, before)
    sources = {}
    for date, request in options.requests.items():
        saved = None if refresh else _saved_source(folder, options, date)
        sources[date] = saved or request.fetch()
        if request.url and not saved:
            say(f"Downloaded {request.label}.")
        elif request.location and not request.url and folder.owns(request.path):
            raise ToolError(f"{request.path} belongs to the package: build from a copy")
    inputs = describe_inputs(options, sources)
    if _is_current(folder, inputs):
        say(f"{options.out} is up to date.")
        return
    files, manifest = _render(options, sources, inputs, say)
    folder.write(files, manifest, force)
    say(f"Built {options.out}: {', '.join(options.revisions)}.")
    for line in _news(before, manifest):
        say(line)
    for path in folder.left_over(files):
        say(
            f"Kept {options.out / path}, which is not mcpgen's. --check will report it."
        )


def check(options: Options, say: Say, *, refresh: bool) -> bool:
    """Say how the package differs from a new build. Return whether it does not."""
    try:
        before = read_manifest(options.out)
    except DamagedManifest as error:
        say(str(error))
        return False
    folder = Folder(options.out, before)
    if before and before.version != __version__:
        say(
            f"{options.out} was built by mcpgen {before.version}; this is {__version__}."
        )
    sources = {}
    for date, request in options.requests.items():
        offline = request.url is not None and not refresh
        source = _saved_source(folder, options, date) if offline else request.fetch()
        if source is None:
            say(f"{options.out} has no unedited copy of {request.label}.")
            say(f"Restore {_saved_path(date)}, or run `mcpgen build --force`.")
            return False
        sources[date] = source
    inputs = describe_inputs(options, sources)
    if _is_current(folder, inputs):
        say(f"{options.out} is up to date.")
        return True
    files, manifest = _render(options, sources, inputs, lambda _: None)
    files[NAME] = manifest.text()
    drift = find_drift(folder, files)
    say(f"{options.out} is out of date in {counted(len(drift), 'file')}.")
    foreign = [
        p
        for p, how in drift.items()
        if how == "left over" and not folder.is_recorded(p)
    ]
    if foreign:
        say(f"Move these out, as no build will: {', '.join(foreign)}")
    if len(foreign) < len(drift):
        flags = " --refresh" * refresh + " --force" * ("edited" in drift.values())
        say(f"To mend it, run `mcpgen build{flags}`.")
    if before and before.unfinished is not None:
        say("Its last build did not finish.")
    elif before and _flags(before) != _flags(manifest):
        say(f"It was built with: {_flags(before)}")
        say(f"This check is for: {_flags(manifest)}")
    for path, how in drift.items():
        say(f"  {how}: {path}")
    for path in drift if before else []:
        for line in diff_lines(folder, path, files.get(path)):
            say(line)
    return False


def _saved_path(date: str) -> str:
    return f"schemas/{date}.json"


def _saved_source(folder: Folder, options: Options, date: str) -> Source | None:
    """Return the copy that an earlier build saved of the same download."""
    url, path = options.requests[date].url, _saved_path(date)
    recorded = folder.manifest.schemas.get(date, {}) if folder.manifest else {}
    if url and recorded.get("url") == digest(url) and folder.is_untouched(path):
        text = decode_text(folder.read(path) or b"", path)
        return Source(date, str(folder.root / path), text)
    return None


def _is_current(folder: Folder, inputs: Manifest) -> bool:
    """Say, from hashes alone, whether a build would write what is there."""
    manifest = folder.manifest
    return (
        manifest is not None
        and replace(manifest, files={}) == inputs
        and "__init__.py" in manifest.files
        and all(map(folder.is_untouched, manifest.files))
        and not folder.left_over(manifest.files)
    )


def _render(
    options: Options, sources: dict[str, Source], inputs: Manifest, say: Say
) -> tuple[dict[str, str], Manifest]:
    with uncollected():
        # Importing these takes longer than all the rest of a check that finds no drift.
        from ..reading.revision import load

        revisions = [load(sources[date]) for date in options.revisions]
        for revision in revisions:
            label = sources[revision.date].label
            if revision.unread:
                raise ToolError(f"{label}: no model can honour {revision.unread[0]}")
            for name, method in revision.methods.items():
                if len(spellings := sorted({*method.spellings.values()})) > 1:
                    raise ToolError(
                        f"{label}: {' and '.join(spellings)} both define {name}"
                    )
            if revision.like != revision.date:
                say(f"{revision.date} is new: it takes the errata of {revision.like}.")
            for erratum in revision.errata:
                say(f"Applied an erratum to {revision.date}: {erratum}.")

        from ..emitting.package import render

        files, unruled = render(
            revisions, _extensions(options, sources, revisions), options
        )
        for difference in unruled:
            say(f"Translation has no rule, and will refuse, from {difference}.")
    for date, request in options.requests.items():
        if request.url:
            files[_saved_path(date)] = sources[date].text
    files = dict(sorted(files.items()))
    hashes = {path: digest(text) for path, text in files.items()}
    return files, replace(inputs, files=hashes)


def _extensions(
    options: Options, sources: dict[str, Source], revisions: "list[Revision]"
) -> "list[Extension]":
    from ..reading.extension import Misfit, load_extension

    cores = [(revision, sources[revision.date]) for revision in revisions]
    found: dict[str, Extension] = {}
    for slot in options.requests.keys() - options.revisions.keys():
        extension = load_extension(sources[slot], cores)
        if found.setdefault(extension.name, extension) is not extension:
            raise ToolError(f"two extensions would both be called {extension.name}")
    if "tasks" in found and found["tasks"].identifier != _TASKS:
        raise ToolError(f"the name tasks is kept for {_TASKS}")
    if "tasks" not in found and not options.models_only:
        with suppress(Misfit):
            text = bundled.text("schema/extensions/tasks.json")
            found["tasks"] = load_extension(Source(None, "tasks", text), cores)
    owners: dict[str, str] = {}
    for name, extension in sorted(found.items()):
        for method in extension.revision.methods:
            if owners.setdefault(method, name) != name:
                both = f"{owners[method]} and {name}"
                raise ToolError(f"the extensions {both} both define {code(method)}")
    return [found[name] for name in sorted(found)]


def _news(before: Manifest | None, after: Manifest) -> list[str]:
    if before is None:
        return [f"Its top-level names are those of {after.api}."]
    old, new = set(before.revisions), set(after.revisions)
    news = [f"Added revision {date}." for date in sorted(new - old)]
    news += [f"Removed revision {date}." for date in sorted(old - new)]
    if before.api != after.api:
        keep = f"--api {before.api}"
        if before.api not in new:
            keep = f"--revision {before.api} {keep}"
        news.append(
            f"The top-level names moved from {before.api} to {after.api}. "
            f"To keep them, add {keep}."
        )
    return news


def _flags(manifest: Manifest) -> str:
    flags = [f"--revision {date}" for date in manifest.revisions]
    return " ".join(
        [*flags, f"--api {manifest.api}", *["--models-only"] * manifest.models_only]
    )
