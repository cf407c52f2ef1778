"""Writes the traffic of a bridge as JSON Lines, for `mcpgen validate`."""

import json
import logging
import os
import time
from pathlib import Path
from typing import Any

from .errors import ToolError
from .generated._runtime import jsontext
from .generated._runtime.errors import ProtocolError

FORMAT = 1


class Recording:
    """A file that its owner alone can read. Each line is written as it happens."""

    def __init__(self, path: Path) -> None:
        header = json.dumps({"recording": "mcpgen", "format": FORMAT}).encode() + b"\n"
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._file = os.fdopen(descriptor, "r+b", 0)
        if path.is_file():
            if self._file.read(20) not in (b"", header[:20]):
                self._file.close()
                raise ToolError(f"{path} is not a recording, so it is not overwritten")
            path.chmod(0o600)
            self._file.seek(0)
            self._file.truncate()
        self._file.write(header)
        self._start = time.monotonic()

    def __call__(self, connection: str, sender: str | None, message: Any) -> None:
        entry: dict[str, Any] = {"connection": connection}
        if sender is None:
            entry["closed"] = True
        else:
            entry |= {
                "sender": sender,
                "time": round(time.monotonic() - self._start, 4),
            }
            try:
                entry["message"] = (
                    jsontext.parse(message) if isinstance(message, bytes) else message
                )
                jsontext.parse(line := jsontext.write(entry))  # it is one level deeper
            except (ProtocolError, ValueError):
                entry.pop("message", None)
                entry["text"] = (
                    message.decode(errors="replace")
                    if isinstance(message, bytes)
                    else json.dumps(message)
                )
            else:
                return self._put(line)
        self._put(jsontext.write(entry))

    def _put(self, line: bytes) -> None:
        if not self._file.closed:
            try:
                self._file.write(line + b"\n")
            except OSError as error:  # a full disk must not take the bridge down
                logging.getLogger("mcpgen.generated").error(
                    "The recording stops here: %s", error
                )
                self._file.close()

    def close(self) -> None:
        self._file.close()
