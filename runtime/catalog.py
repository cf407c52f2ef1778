"""The revisions of one package, each loaded when it is first needed."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .codec import Codec


def module_name(revision: str) -> str:
    """Return the name of a revision's subpackage: `v2025_11_25`."""
    return "v" + revision.replace("-", "_")


class Catalog:
    """Knows which revisions were built, and how a connection opens in each."""

    def __init__(self, package: str, *, api: str, handshakes: Mapping[str, bool]):
        self.package = package
        self.api = api
        self.handshakes = handshakes
        """For each revision, oldest first, whether it opens with `initialize`."""
        self.module = cache(self._import)

    def _import(self, revision: str) -> ModuleType:
        self.select([revision])
        return import_module(f"{self.package}.{module_name(revision)}")

    def attribute(self, name: str) -> Any:
        """Find a top-level name: a revision's subpackage, or a name of the API's."""
        for revision in self.handshakes:
            if name == module_name(revision):
                return self.module(revision)
        if name == "__all__":
            return [name for name in self.attributes() if not name.startswith("_")]
        # Tools probe modules for underscored names, and that must load nothing.
        if name.startswith("_") or not hasattr(self.module(self.api), name):
            raise AttributeError(f"module {self.package!r} has no attribute {name!r}")
        value = getattr(self.module(self.api), name)
        setattr(import_module(self.package), name, value)
        return value

    def attributes(self) -> list[str]:
        """List the package's top-level names."""
        api = [name for name in vars(self.module(self.api)) if not name.startswith("_")]
        return sorted({*vars(import_module(self.package)), *api})

    def codec(self, revision: str) -> "Codec[Any]":
        """Return the codec of a built revision."""
        codec: Codec[Any] = self.module(revision).CODEC
        return codec

    def select(self, revisions: Iterable[str] | None) -> list[str]:
        """Return `revisions`, or else all, oldest first. Each must have been built."""
        if isinstance(revisions, str):
            revisions = [revisions]
        chosen = sorted(set(self.handshakes if revisions is None else revisions))
        if not chosen:
            raise ValueError("At least one revision is needed.")
        for revision in chosen:
            if revision not in self.handshakes:
                raise ValueError(
                    f"This package has {', '.join(self.handshakes)}, not {revision!r}: "
                    f"build it again with --revision {revision} added."
                )
        return chosen
