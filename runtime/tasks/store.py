"""Where tasks are kept between polls."""

import time
from typing import Protocol


class TaskStore(Protocol):
    """Keeps records by id. Any cache or database with expiry can be one."""

    async def save(self, id: str, record: bytes, expires: float) -> None:
        """Keep a record, in place of the last, until the Unix time `expires`."""

    async def load(self, id: str) -> bytes | None:
        """Return a record, unless it is unknown or has expired."""


class MemoryTaskStore:
    """Forgets the records that were saved longest ago, past `most` or `most_bytes`."""

    def __init__(self, most: int = 10_000, most_bytes: int = 256 << 20) -> None:
        self._most, self._room = most, most_bytes
        self._records: dict[str, tuple[bytes, float]] = {}

    async def save(self, id: str, record: bytes, expires: float) -> None:
        self._room += len(self._records.pop(id, (b"", 0))[0]) - len(record)
        self._records[id] = record, expires
        while len(self._records) > 1:
            oldest, (kept, expiry) = next(iter(self._records.items()))
            if (
                len(self._records) <= self._most
                and self._room >= 0
                and expiry > time.time()
            ):
                break
            self._room += len(kept)
            del self._records[oldest]

    async def load(self, id: str) -> bytes | None:
        record, expires = self._records.get(id, (None, 0))
        return record if expires > time.time() else None
