"""Keeps apart the calls of clients who share a server, where its messages name no call."""

import asyncio
from collections.abc import Hashable


class Turns:
    """One call at a time is the *holder*, to which all such messages belong.

    A *bystander* is a call that may cause them too, but has no use for them. Bystanders
    run side by side: while there is no holder, or while the holder waits for its client.
    """

    def __init__(self) -> None:
        self._holder: Hashable | None = None
        self._holding = asyncio.Lock()
        """The holder has it from its start to its end."""
        self._entry = asyncio.Lock()
        """The holder has it while it runs. A bystander passes through it."""
        self._is_running = False
        self._bystanders: set[Hashable] = set()
        self._no_bystanders = asyncio.Event()
        self._no_bystanders.set()

    @property
    def addressee(self) -> Hashable | None:
        """The call that a message from the server must now belong to, if that is certain."""
        return None if self._bystanders else self._holder

    async def enter_as_bystander(self, call: Hashable) -> None:
        async with self._entry:
            self._bystanders.add(call)
            self._no_bystanders.clear()

    async def enter_as_holder(self, call: Hashable) -> None:
        await self._holding.acquire()
        try:
            await self._run_alone()
        except BaseException:
            self._holding.release()
            raise
        self._holder = call

    async def resume(self, call: Hashable) -> None:
        if call is self._holder:
            await self._run_alone()

    async def _run_alone(self) -> None:
        await self._entry.acquire()
        try:
            await self._no_bystanders.wait()
        except BaseException:
            self._entry.release()
            raise
        self._is_running = True

    def pause(self, call: Hashable) -> None:
        if call is self._holder and self._is_running:
            self._is_running = False
            self._entry.release()

    def leave(self, call: Hashable, linger: float = 0) -> None:
        """End a call's turn. For `linger` seconds, the server may still speak of the call."""
        had_turn = call is self._holder or call in self._bystanders
        if call is self._holder:
            self.pause(call)
            self._holder = None
            self._holding.release()
        if had_turn and linger:
            self._bystanders.add(call)
            self._no_bystanders.clear()
            asyncio.get_running_loop().call_later(linger, self.leave, call)
        elif had_turn:
            self._bystanders.discard(call)
            if not self._bystanders:
                self._no_bystanders.set()
