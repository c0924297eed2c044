"""Long-polls the gateway for as many turns or replies as there are free slots."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, TypeVar

from ._connection import RETRY_FOREVER, Connection, ignore_failure, new_key
from ._errors import QueueError
from ._limits import MAX_BATCH_SIZE

T = TypeVar("T")

WITHDRAW_TIMEOUT = 5  # After this, the gateway is taken to be unreachable, and `stop` cancels the pending takes.
WITHDRAW_INTERVAL = 0.05

PROGRAM_EXITS = (KeyboardInterrupt, SystemExit, GeneratorExit)
"""Anything else that a handler raises, `CancelledError` included, ends only its turn or reply."""


async def absorb_cancellation() -> None:
    """Receives a cancellation that was requested too late to reach the handler, so that its report is still sent."""
    with suppress(asyncio.CancelledError):
        await asyncio.sleep(0)


class Poller(ABC, Generic[T]):
    TAKE_METHOD: str
    WITHDRAW_METHOD: str
    MEMBER: str

    def __init__(
        self,
        connection: Connection,
        take_filter: dict[str, object],
        concurrency: int,
        on_failure: Callable[[QueueError], object],
    ) -> None:
        if concurrency < 1:
            raise ValueError("concurrency must be 1 or more")
        self.tasks: set[asyncio.Task[None]] = set()
        """One for each pending take, and for each item that is being handled."""
        self._connection, self._take_filter, self._on_failure = connection, take_filter, on_failure
        self._loop = asyncio.get_running_loop()
        self._free_slots = concurrency  # Negative when handlers that had returned their slots have resumed.
        self._pending_takes: dict[str, asyncio.Task[None]] = {}
        self._is_poll_scheduled = self._is_stopping = False
        self._adjust_slots(0)

    @abstractmethod
    async def _handle_item(self, item: T, confirmed_at: float) -> None:
        """It begins with one slot, and returns it through `_adjust_slots`."""

    @abstractmethod
    async def _decline_item(self, item: T, confirmed_at: float) -> None:
        """For an item that arrived after the stop."""

    async def stop(self) -> None:
        """Takes no more, and waits until its items are done."""
        self._is_stopping = True
        deadline = self._loop.time() + WITHDRAW_TIMEOUT
        while self.tasks:
            if self._loop.time() > deadline:
                for take in self._pending_takes.values():
                    take.cancel()
            # A take that is waiting to be sent again can miss a withdrawal.
            self._withdraw_takes()
            await asyncio.wait(self.tasks, timeout=WITHDRAW_INTERVAL if self._pending_takes else None)

    def _spawn_task(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    def _withdraw_takes(self) -> None:
        for key in self._pending_takes:
            ignore_failure(self._connection.call(self.WITHDRAW_METHOD, {"idempotencyKey": key}, retry_timeout=0))

    def _adjust_slots(self, delta: int) -> None:
        self._free_slots += delta
        if delta < 0 and self._free_slots < 0:
            self._withdraw_takes()
        if self._free_slots > 0 and not self._is_poll_scheduled:
            self._is_poll_scheduled = True
            self._loop.call_soon(self._start_takes)

    def _start_takes(self) -> None:
        self._is_poll_scheduled = False
        while self._free_slots > 0 and not self._is_stopping:
            limit, key = min(self._free_slots, MAX_BATCH_SIZE), new_key()
            self._free_slots -= limit
            self._pending_takes[key] = self._spawn_task(self._take_items(limit, key))

    async def _take_items(self, limit: int, key: str) -> None:
        timeout_ms = self._connection.timeouts["maxWaitMs"]
        params = {**self._take_filter, "limit": limit, "idempotencyKey": key, "timeoutMs": timeout_ms}
        try:
            result, confirmed_at = await self._connection.call_for_leases(self.TAKE_METHOD, params, RETRY_FOREVER)
        except QueueError as error:
            self._on_failure(error)
            return
        finally:
            del self._pending_takes[key]
        handle = self._decline_item if self._is_stopping else self._handle_item
        for item in result[self.MEMBER]:
            self._spawn_task(handle(item, confirmed_at))
        self._adjust_slots(limit - len(result[self.MEMBER]))
