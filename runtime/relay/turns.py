"""Keeps apart the calls of clients who share a server, where its messages name no call."""

import asyncio

from .calls import RelayedCall

_SETTLE = 0.5
"""The seconds that a server gets to send the rest of the questions that it asks together."""
_LINGER = 3
"""The seconds that a server gets to stop speaking of a call that was cancelled."""
_DOUBT = 60
"""The seconds after a cancellation, which a server may ignore, in which a message that
names no call goes to no client of another name."""


class Turns:
    """One call at a time is the *addressee*, to which messages that name no call belong.

    A *bystander* is a call that may cause such messages too, but has no use for them.
    Bystanders run side by side, while no addressee is running.
    """

    def __init__(self) -> None:
        self._addressee: RelayedCall | None = None
        self._turn = asyncio.Lock()
        """Held for as long as there is an addressee."""
        self._entry = asyncio.Lock()
        """Held while the addressee runs. A bystander passes through it."""
        self._is_running = False
        self._paused: dict[RelayedCall, asyncio.TimerHandle] = {}
        self._bystanders: set[RelayedCall] = set()
        self._cancelled: set[RelayedCall] = set()
        self._no_bystanders = asyncio.Event()
        self._no_bystanders.set()

    @property
    def addressee(self) -> RelayedCall | None:
        """The call that a message from the server must now belong to, if that is certain."""
        if (call := self._addressee) is None or self._bystanders:
            return None
        client = call.request.client_info
        is_certain = all(c.request.client_info == client for c in self._cancelled)
        return call if is_certain else None

    async def enter_as_bystander(self, call: RelayedCall) -> None:
        async with self._entry:
            self._add_bystander(call)

    async def enter_as_addressee(self, call: RelayedCall) -> None:
        if call is not self._addressee:
            await self._turn.acquire()
        try:
            await self._run_alone()
        except BaseException:
            self._addressee = None
            self._turn.release()
            raise
        self._addressee = call

    async def _run_alone(self) -> None:
        await self._entry.acquire()
        try:
            await self._no_bystanders.wait()
        except BaseException:
            self._entry.release()
            raise
        self._is_running = True

    def pause(self, call: RelayedCall) -> None:
        """The call waits for its client, who may never come back, so others go first."""
        if call is self._addressee and self._is_running:
            self._stop_running()
            later = asyncio.get_running_loop().call_later
            self._paused[call] = later(_SETTLE, self._give_up_turn, call)

    async def resume(self, call: RelayedCall) -> None:
        if call in self._paused:
            self._paused[call].cancel()
            await self.enter_as_addressee(call)
            del self._paused[call]

    def leave(self, call: RelayedCall, is_cancelled: bool = False) -> None:
        if call in self._paused:
            self._paused.pop(call).cancel()
        elif not (call is self._addressee or call in self._bystanders):
            return
        self._give_up_turn(call)
        if is_cancelled:
            self._add_bystander(call)
            self._cancelled.add(call)
            later = asyncio.get_running_loop().call_later
            later(_LINGER, self.leave, call)
            later(_DOUBT, self._cancelled.discard, call)
        else:
            self._bystanders.discard(call)
            if not self._bystanders:
                self._no_bystanders.set()

    def _add_bystander(self, call: RelayedCall) -> None:
        self._bystanders.add(call)
        self._no_bystanders.clear()

    def _stop_running(self) -> None:
        if self._is_running:
            self._is_running = False
            self._entry.release()

    def _give_up_turn(self, call: RelayedCall) -> None:
        if call is self._addressee:
            self._stop_running()
            self._addressee = None
            self._turn.release()
