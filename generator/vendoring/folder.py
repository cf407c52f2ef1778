"""The package's folder: what is in it, and how a build changes it without loss.

Before it touches a file, a build lists in the manifest every content that its files may
have on the way. So whenever it is killed, the next build knows them for its own.
"""

import codecs
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..errors import ToolError
from ..files import PARTIAL, drop_bytecode, write_atomically
from .manifest import BANNER, NAME, Manifest, digest


class Folder:
    def __init__(self, root: Path, manifest: Manifest | None) -> None:
        self.root = root
        self.manifest = manifest
        self._known = manifest.hashes() if manifest else {}

    def read(self, path: str) -> bytes | None:
        """Return a file without a byte order mark or CRLF, or None if it is absent."""
        try:
            content = (self.root / path).read_bytes()
        except FileNotFoundError:
            return None
        return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")

    def is_untouched(self, path: str) -> bool:
        """Say whether a file is there, just as a build left it."""
        content = self.read(path)
        return content is not None and digest(content) in self._known.get(path, ())

    def owns(self, file: Path) -> bool:
        return any(
            (self.root / path).resolve() == file.resolve() for path in self._known
        )

    def is_recorded(self, path: str) -> bool:
        return path in self._known

    def is_users(self, path: str, wanted: str) -> bool:
        """Say whether the user has put a file of their own where a build would put one."""
        return path not in self._known and self.read(path) not in (
            None,
            wanted.encode(),
        )

    def left_over(self, wanted: Mapping[str, str]) -> list[str]:
        """List the files that do not belong: our old ones, and any Python module."""
        found = {path for path in self._known if (self.root / path).is_file()}
        for folder, _, names in os.walk(self.root):
            for name in names:
                path = Path(folder, name).relative_to(self.root).as_posix()
                if name.endswith((".py", ".pyi")) or self._is_partial(path):
                    found.add(path)
        return sorted(found - wanted.keys())

    def _is_partial(self, path: str) -> bool:
        whole = path.removesuffix(PARTIAL)
        return whole != path and (whole in self._known or whole == NAME)

    def write(self, files: Mapping[str, str], manifest: Manifest, force: bool) -> None:
        """Make the folder hold `files`, and `manifest`, which describes them."""
        changed = [p for p, text in files.items() if self.read(p) != text.encode()]
        stale = [p for p in self.left_over(files) if self._was_built(p, force)]
        self._refuse_loss(changed + stale, force)
        self._put(NAME, self._journal(manifest, changed, stale, force).text())
        for path in changed:
            self._put(path, files[path])
        for path in stale:
            self._remove(path)
        self._put(NAME, manifest.text())

    def _journal(
        self, after: Manifest, changed: list[str], stale: list[str], force: bool
    ) -> Manifest:
        """Return the manifest that stands while the files change."""
        hashes = {path: set(known) for path, known in self._known.items()}
        for path in changed:
            hashes.setdefault(path, set()).add(after.files[path])
        if force:
            for path in changed + stale:
                if (content := self.read(path)) is not None:
                    hashes.setdefault(path, set()).add(digest(content))
        before = self.manifest or after
        # A saved schema that is about to come from another URL is that of neither.
        schemas = {
            slot: entry if before.url_hash(slot) == after.url_hash(slot) else {}
            for slot, entry in before.schemas.items()
        }
        unfinished = {path: sorted(possible) for path, possible in hashes.items()}
        return replace(before, schemas=schemas, unfinished=unfinished)

    def _was_built(self, path: str, force: bool) -> bool:
        if path in self._known or self._is_partial(path):
            return True
        # Without a manifest, only the banner shows that a file came from a build.
        lost = (
            force
            and self.manifest is None
            and "/" in path
            and path.startswith(("_", "v"))
        )
        return lost and (self.read(path) or b"").startswith(BANNER.encode())

    def _refuse_loss(self, paths: list[str], force: bool) -> None:
        root = self.root.resolve()
        for path in paths:
            parent = (self.root / path).parent
            if not parent.resolve().is_relative_to(root):
                raise ToolError(f"{parent} is a link that leads out of the package")
            existing = next(p for p in (parent, *parent.parents) if p.exists())
            if not os.access(existing, os.W_OK | os.X_OK):
                raise ToolError(f"cannot write in {existing}: Permission denied")
        at_risk = [
            path
            for path in paths
            if not (force or self._is_partial(path))
            and self.read(path) is not None
            and not self.is_untouched(path)
        ]
        if at_risk:
            first, *others = at_risk
            why = "was edited" if first in self._known else "was not written by mcpgen"
            more = f" (also at risk: {', '.join(others)})" if others else ""
            raise ToolError(f"{self.root / first} {why}{more}: move it, or use --force")

    def _put(self, path: str, text: str) -> None:
        write_atomically(self.root / path, text)

    def _remove(self, path: str) -> None:
        target = self.root / path
        target.unlink(missing_ok=True)
        drop_bytecode(target)
        # An empty folder would still import, as a namespace package.
        inside = target.parents[: path.count("/")]
        for folder in (target.parent / "__pycache__", *inside):
            with suppress(OSError):
                folder.rmdir()
