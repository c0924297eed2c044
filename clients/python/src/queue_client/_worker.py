"""Runs a handler for each turn, and reports how it ended."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from . import wire
from ._batcher import Batcher
from ._connection import RETRY_FOREVER, Connection
from ._errors import LeaseExpired, NotFound, QueueError, RetryAfter, among, describe
from ._leases import LeaseKeeper, StopCause
from ._poller import PROGRAM_EXITS, Poller, absorb_cancellation
from ._turn import Turn, current
from ._values import Result, millis

TurnHandler = Callable[[Turn], Awaitable[str | Result | None]]

WATCH_DELAY = 0.05  # A turn that ends within this time costs no `worker.watch` call.

log = logging.getLogger("queue_client")


class Worker(Poller[wire.Turn]):
    TAKE_METHOD, WITHDRAW_METHOD, MEMBER = "worker.takeMany", "worker.withdraw", "turns"

    def __init__(
        self,
        connection: Connection,
        handler: TurnHandler,
        agent: str | None,
        concurrency: int,
        on_failure: Callable[[QueueError], object],
    ) -> None:
        super().__init__(connection, {"agent": agent}, concurrency, on_failure)
        self._handler = handler
        self._finishes = Batcher(connection, "worker.finishMany", "turns", RETRY_FOREVER)
        self._leases = LeaseKeeper[Turn](
            connection,
            "worker.renew",
            "turns",
            get_id=lambda turn: turn.details["turn"],
            stop_handler=self._stop_handler,
        )
        self._unwatched_turns: set[Turn] = set()
        self._watch_timer: asyncio.TimerHandle | None = None

    async def _decline_item(self, item: wire.Turn, confirmed_at: float) -> None:
        with suppress(QueueError):
            await self._connection.call("worker.release", {"turn": item["turn"]}, retry_timeout=RETRY_FOREVER)

    async def _handle_item(self, item: wire.Turn, confirmed_at: float) -> None:
        # Checked for each turn, since the previous turn's handler may have blocked the event loop.
        while not self._leases.is_recent(confirmed_at):
            if (renewed_at := await self._leases.confirm(item["turn"])) is None:
                await self._decline_item(item, confirmed_at)
                return self._adjust_slots(1)
            confirmed_at = renewed_at
        turn = Turn(self._connection, item, self._adjust_slots)
        current.set(turn)
        self._leases.add(turn, confirmed_at)
        self._unwatched_turns.add(turn)
        self._watch_timer = self._watch_timer or self._loop.call_later(WATCH_DELAY, self._watch_turns)
        try:
            ending = _encode_answer(await self._handler(turn))
        except PROGRAM_EXITS:
            raise
        except BaseException as error:
            # An aborted turn reports an error too: a gateway that crashed before it stored the abort sees no answer.
            ending = {"error": describe(error)} if turn.aborted else _encode_failure(error)
            if not turn.aborted and not self._connection.is_ended and not among(error, RetryAfter):
                log.exception("a turn of %r failed", turn.session)
        finally:
            turn._is_over = True
            self._leases.remove(turn)
            self._unwatched_turns.discard(turn)
        if self._connection.is_ended:
            return
        if turn._task and turn._task.cancelling():
            await absorb_cancellation()
        unread = await turn._finalize()
        params: dict[str, object] = {"turn": item["turn"], "unread": unread} if unread else {"turn": item["turn"]}
        if not turn._is_lease_lost:
            await self._finish_turn(params, ending)
        elif turn._lease_failure:
            with suppress(QueueError):
                await self._finishes.add(params | {"error": describe(turn._lease_failure)})

    def _stop_handler(self, turn: Turn, cause: StopCause) -> None:
        """The turn is never named on a later socket, so the gateway interrupts it, and its messages can be retried.

        A socket that is still open would hold it indefinitely, so in that case it is failed.
        """
        if cause != "expired":
            return turn._lose_lease()
        error = LeaseExpired(f"a turn of {turn.session!r}", self._connection.timeouts["leaseMs"])
        turn._lose_lease(error if self._connection.is_open else None)
        log.error("%s", error)

    async def _finish_turn(self, turn: dict[str, object], ending: dict[str, object], is_last_try: bool = False) -> None:
        try:
            await self._finishes.add(turn | ending)
        except Exception as error:
            if self._connection.is_ended:
                return
            log.error("the end of a turn was not stored: %s", error)
            # An answer that cannot be sent fails the turn, which would otherwise stay active.
            if not is_last_try and not isinstance(error, NotFound):
                await self._finish_turn(turn, {"error": describe(error)}, is_last_try=True)

    def _watch_turns(self) -> None:
        self._watch_timer = None
        while self._unwatched_turns:
            self._unwatched_turns.pop()._watch()


def _encode_answer(answer: object) -> dict[str, object]:
    if isinstance(answer, Result):
        return {"reply": answer.text, "data": answer.data}
    if answer is None or isinstance(answer, str):
        return {"reply": answer}
    raise TypeError(f"a handler must return a str, a Result or None, not {type(answer).__name__}")


def _encode_failure(error: BaseException) -> dict[str, object]:
    limit = among(error, RetryAfter)
    pause = {"retryAfterMs": millis(limit.seconds), "scope": limit.scope, "resumable": limit.resumable} if limit else {}
    return {"error": describe(error), **pause}
