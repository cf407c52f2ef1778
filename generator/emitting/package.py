"""Renders every file of a package."""

from collections.abc import Collection, Sequence
from functools import cache, partial
from typing import Any

import black
import jinja2
from black.mode import TargetVersion
from datamodel_code_generator.model.base import format_docstring  # type: ignore[attr-defined]

from .. import bundled
from ..exports import EXPORTS, MODEL_EXPORTS, MODEL_RUNTIME
from ..names import class_names
from ..options import Options
from ..parallel import run_in_parallel
from ..reading.extension import Extension
from ..reading.revision import Revision
from ..runtime.catalog import module_name
from ..shapes import Definitions, Ref
from ..vendoring.manifest import BANNER
from .calls import describe_extension, describe_surface, homes
from .history import added_in
from .models import TYPED_EXTRAS, AddedIn, docstring, draft_models, emit_models
from .plans import derive_plans
from .view import HELD, python_view

Part = tuple[dict[str, str], list[str]]

_IMPORTS = [
    {"typing": "Annotated Literal Optional TypeAlias Union"},
    {
        "pydantic": "MISSING Field",
        "typing_extensions": "TypeAliasType",
    },
    {
        "._runtime.fields": "ExactLiteral FromEnvelope Integer Json MostSpecific Number "
        "ReadAsFirst needs_one_of raised_to",
        "._runtime.model": "Model",
    },
]
_STYLE = black.Mode(target_versions={TargetVersion.PY311})
_CUT = "\0"
"""No Python source holds this character."""


def render(
    revisions: Sequence[Revision], extensions: Sequence[Extension], options: Options
) -> tuple[dict[str, str], list[str]]:
    """Return the text of each file, by its path, and what translation has no rule for."""
    files = {"py.typed": ""}
    for path in bundled.paths("runtime", "**/*.py"):
        if (
            not options.models_only
            or path.removeprefix("runtime/").removesuffix(".py") in MODEL_RUNTIME
        ):
            files[f"_{path}"] = BANNER + bundled.text(path)
    # The newest are the largest, so they start first.
    jobs = [partial(_revision_files, revision) for revision in reversed(revisions)]
    jobs.append(partial(_top_files, revisions, extensions, options))
    jobs += [partial(_extension_files, e, not options.models_only) for e in extensions]
    unruled: list[str] = []
    if not options.models_only:
        for revision in revisions:
            others = [other for other in revisions if other is not revision]
            jobs.append(partial(_plan_files, revision, others))
    for part, notices in run_in_parallel(jobs):
        files |= part
        unruled += notices
    return files, unruled


def _top_files(
    revisions: Sequence[Revision], extensions: Sequence[Extension], options: Options
) -> Part:
    home_of = {} if options.models_only else homes(revisions, options.api)
    rows = [row for r in revisions for row in r.methods.items() if row[0] in home_of]
    files = {
        "__init__.py": render_python(
            "package.py",
            api=options.api,
            handshakes={
                revision.date: revision.has_handshake for revision in revisions
            },
            homes={method: home.date for method, home in home_of.items()},
            capabilities=dict(
                sorted({m: row.capability for m, row in rows if row.capability}.items())
            ),
            extended={
                r.date: methods
                for r in revisions
                if (
                    methods := [
                        m
                        for e in extensions
                        if r.date in e.fits
                        for m in e.revision.methods
                    ]
                )
            },
            extensions=[extension.name for extension in extensions],
            exports=MODEL_EXPORTS if options.models_only else EXPORTS,
        )
    }
    if not options.models_only:
        surface = describe_surface(revisions, options.api)
        modules = sorted({module_name(home.date) for home in home_of.values()})

        def named_in(*calls: object) -> str:
            return ", ".join(module for module in modules if module in repr(calls))

        for name in "client.py", "server.py", "sessions.py":
            files[f"_{name}"] = render_python(name, modules=named_in, surface=surface)
    return files, []


def _plan_files(revision: Revision, others: Sequence[Revision]) -> Part:
    derived = derive_plans(revision, others)
    dates = [other.date for other in others]
    text = render_python(
        "plans.py", date=revision.date, others=dates, plans=derived.plans
    )
    return {f"{module_name(revision.date)}/plans.py": text}, derived.unruled


def _models_file(
    title: str,
    definitions: Definitions,
    names: dict[str, str],
    added: AddedIn,
    borrowed: Collection[str] = (),
    lender: str = "",
) -> str:
    [models] = emit_models([draft_models(definitions, names, added, borrowed)])
    imports = imports_of(models.uses, ".")
    # Spelled with `as`, so that type checkers let the tables and users have them too.
    lent = sorted((names[name] for name in borrowed), key=str.lower)
    imports[-1] += [(lender, [f"{name} as {name}"]) for name in lent]
    qualified = "typing" in models.uses
    return render_python(
        "models.py",
        title=title,
        imports=imports,
        models=models.source,
        qualified=qualified,
        typed_extras=TYPED_EXTRAS in models.uses,
    )


def _table(revision: Revision, names: dict[str, str]) -> dict[str, Any]:
    params = {
        name: f"models.{names[m.params.name]}" if isinstance(m.params, Ref) else "dict"
        for name, m in revision.methods.items()
    }
    return {"methods": revision.methods, "names": names, "params": params}


def _revision_files(revision: Revision) -> Part:
    names = class_names(revision.definitions) | HELD
    title, added = f"MCP revision {revision.date}", partial(added_in, revision)
    envelopes, folder = revision.envelopes, module_name(revision.date)
    on_wire = [
        method.message for method in revision.methods.values() if not method.embedded
    ]
    return {
        f"{folder}/models.py": _models_file(title, python_view(revision), names, added),
        f"{folder}/__init__.py": render_python(
            "revision.py",
            date=revision.date,
            envelopes=envelopes,
            messages=[*on_wire, envelopes.result, envelopes.error],
            **_table(revision, names),
        ),
    }, []


def _extension_files(extension: Extension, sessions: bool) -> Part:
    revision, title = extension.revision, f"the extension {extension.identifier}"
    names, lender = (
        class_names(revision.definitions),
        f"..{module_name(revision.date)}.models",
    )
    return {
        f"{extension.name}/models.py": _models_file(
            title,
            revision.definitions,
            names,
            lambda *_: None,
            extension.borrowed,
            lender,
        ),
        f"{extension.name}/__init__.py": render_python(
            "extension.py",
            extension=extension,
            sessions=sessions,
            calls=describe_extension(revision),
            **_table(revision, names),
        ),
    }, []


def imports_of(uses: set[str], package: str) -> list[list[tuple[str, list[str]]]]:
    """Group the imports of models, for a module that reaches the runtime in `package`."""
    return [
        [
            (package + module if module.startswith(".") else module, used)
            for module, offered in group.items()
            if (used := [name for name in offered.split() if name in uses])
        ]
        for group in _IMPORTS
    ]


def _summary(description: str, indent: int = 8) -> str:
    """Write the first paragraph of a description as a method's docstring."""
    return _method_doc(" ".join(description.strip().split("\n\n")[0].split()), indent)


def _method_doc(description: str, indent: int = 8) -> str:
    return format_docstring(
        docstring(description), indent, use_single_line_docstring=True
    )


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(bundled.ROOT / "templates"),
        lstrip_blocks=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "literal": ascii,
        "method_doc": _method_doc,
        "module": module_name,
        "summary": _summary,
    }
    return environment


def render_python(template: str, **values: Any) -> str:
    return black.format_str(BANNER + _fill(template, values), mode=_STYLE)


def render_in_pieces(template: str, **values: Any) -> str:
    """Render a long module, which black formats faster in pieces and on several cores.

    The template puts `cut` between top-level definitions, or between methods.
    """
    pieces = _fill(template, values | {"cut": _CUT}).split(_CUT)
    return "".join(
        run_in_parallel([partial(_format_piece, p) for p in pieces])
    ).lstrip()


def _format_piece(piece: str) -> str:
    """Format a piece, and lead it with the blank lines that black would."""
    piece = piece.lstrip("\n")
    if not piece.startswith(" "):
        return "\n\n" + black.format_str(piece, mode=_STYLE)
    holder = "class _:"
    return black.format_str(f"{holder}\n{piece}", mode=_STYLE).removeprefix(holder)


def _fill(template: str, values: dict[str, Any]) -> str:
    return _templates().get_template(f"{template}.jinja2").render(values)
