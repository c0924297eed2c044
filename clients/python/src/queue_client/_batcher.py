"""Has the calls of one moment share a request. One request is out at a time, so they keep their order."""

import asyncio
from collections import deque
from dataclasses import dataclass
from typing import Any

from ._connection import RETRY_DELAY, Connection, encode
from ._errors import QueueError, Unavailable, from_wire, in_doubt
from ._limits import MAX_BATCH_SIZE, MAX_PARAMS_BYTES


@dataclass(slots=True)
class _Entry:
    json: bytes
    future: "asyncio.Future[Any]"
    failing_since: float | None = None
    may_have_acted: bool = False

    def fail(self, error: QueueError) -> None:
        if not self.future.done():
            self.future.set_exception(in_doubt(error) if self.may_have_acted else error)


class Batcher:
    """Each entry must be safe to repeat."""

    def __init__(self, connection: Connection, method: str, member: str, retry_timeout: float) -> None:
        self._connection, self._method, self._member, self._retry_timeout = connection, method, member, retry_timeout
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[_Entry] = deque()
        self._task: asyncio.Task[None] | None = None

    def add(self, item: object) -> "asyncio.Future[Any]":
        entry = _Entry(encode(item), self._loop.create_future())
        self._waiting.append(entry)
        self._task = self._task or asyncio.create_task(self._flush())
        return entry.future

    async def _flush(self) -> None:
        while batch := self._next_batch():
            await self._send(batch)
            # So that those who have just been answered can join the next.
            await asyncio.sleep(0)
        self._task = None

    def _next_batch(self) -> list[_Entry]:
        batch: list[_Entry] = []
        available_bytes = MAX_PARAMS_BYTES + 1
        while self._waiting and len(batch) < MAX_BATCH_SIZE and len(self._waiting[0].json) < available_bytes:
            entry = self._waiting.popleft()
            if not entry.future.cancelled():
                batch.append(entry)
                available_bytes -= len(entry.json) + 1
        return batch

    async def _send(self, batch: list[_Entry]) -> None:
        params = b'{"%b":[%b]}' % (self._member.encode(), b",".join(entry.json for entry in batch))
        try:
            answer = await self._connection.call_with_json(self._method, params, True, self._retry_timeout)
        except QueueError as error:
            return await self._recover(batch, error)
        results = answer.get("results") or [{}] * len(batch)
        if again := [entry for entry, result in zip(batch, results, strict=True) if not self._settle(entry, result)]:
            self._waiting.extendleft(reversed(again))
            await asyncio.sleep(RETRY_DELAY)

    def _settle(self, entry: _Entry, answer: Any) -> bool:
        """False if it is to be sent again."""
        if "error" in answer:
            error, now = from_wire(answer["error"]), self._loop.time()
            entry.failing_since = entry.failing_since or now
            entry.may_have_acted |= error.in_doubt
            if isinstance(error, Unavailable) and now - entry.failing_since < self._retry_timeout:
                return False
            entry.fail(error)
        elif not entry.future.done():
            entry.future.set_result(answer.get("result"))
        return True

    async def _recover(self, batch: list[_Entry], error: QueueError) -> None:
        if error.reason == "invalid_params" and len(batch) > 1:
            # One malformed entry must not fail its neighbours.
            for entry in batch:
                await self._send([entry])
            return
        for entry in batch:
            entry.fail(error)
        # Those behind have waited as long.
        while isinstance(error, Unavailable) and self._waiting:
            self._waiting.popleft().fail(Unavailable(str(error), error.reason))
