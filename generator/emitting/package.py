"""Renders every file of a package."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import black
import jinja2
from black.mode import TargetVersion

from .. import bundled
from ..names import class_names
from ..options import Options
from ..parallel import map_in_parallel
from ..reading.revision import Revision
from ..runtime.catalog import module_name
from ..shapes import Ref
from ..vendoring.manifest import BANNER
from .history import added_in
from .models import emit_models
from .view import HELD, python_view

_SESSION_FILES = {"negotiation.py"}
_IMPORTS = [
    {"typing": "Annotated Literal Optional TypeAlias Union"},
    {
        "pydantic": "MISSING Field",
        "typing_extensions": "TypeAliasType",
    },
    {
        ".._runtime.fields": "ExactLiteral FromEnvelope Integer Json MostSpecific Number "
        "ReadAsFirst needs_one_of raised_to",
        ".._runtime.model": "Model",
    },
]
_STYLE = black.Mode(target_versions={TargetVersion.PY311})


def render(revisions: Sequence[Revision], options: Options) -> dict[str, str]:
    """Return the text of each file, by its path in the package."""
    files = {"py.typed": ""}
    for path in bundled.paths("runtime", "*.py"):
        if not (
            options.models_only and path.removeprefix("runtime/") in _SESSION_FILES
        ):
            files[f"_{path}"] = BANNER + bundled.text(path)
    files["__init__.py"] = _python(
        "package.py",
        api=options.api,
        handshakes={revision.date: revision.has_handshake for revision in revisions},
        sessions=not options.models_only,
    )
    # The newest are the largest, so they start first.
    for revision_files in map_in_parallel(_revision_files, revisions[::-1]):
        files |= revision_files
    return files


def _revision_files(revision: Revision) -> dict[str, str]:
    definitions = python_view(revision)
    names = class_names(revision.definitions) | HELD
    models = emit_models(definitions, names, partial(added_in, revision))
    imports = [
        [
            (module, used)
            for module, offered in group.items()
            if (used := [name for name in offered.split() if name in models.uses])
        ]
        for group in _IMPORTS
    ]
    methods, envelopes = revision.methods, revision.envelopes
    on_wire = [method.message for method in methods.values() if not method.embedded]
    folder = module_name(revision.date)
    return {
        f"{folder}/models.py": _python(
            "models.py",
            date=revision.date,
            imports=imports,
            models=models.source,
            qualified="typing" in models.uses,
        ),
        f"{folder}/__init__.py": _python(
            "revision.py",
            date=revision.date,
            envelopes=envelopes,
            messages=[*on_wire, envelopes.result, envelopes.error],
            methods=methods,
            names=names,
            params={
                name: (
                    f"models.{names[m.params.name]}"
                    if isinstance(m.params, Ref)
                    else "dict"
                )
                for name, m in methods.items()
            },
        ),
    }


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(bundled.ROOT / "templates"),
        lstrip_blocks=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"literal": ascii, "module": module_name}
    return environment


def _python(template: str, **values: Any) -> str:
    source = _templates().get_template(f"{template}.jinja2").render(values)
    return black.format_str(BANNER + source, mode=_STYLE)
