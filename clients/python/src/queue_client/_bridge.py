"""Runs a handler for each reply, and reports whether it was delivered."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from . import wire
from ._batcher import Batcher
from ._connection import RETRY_FOREVER, Connection
from ._errors import GiveUp, LeaseExpired, QueueError, RetryAfter, among, describe
from ._leases import LeaseKeeper, StopCause
from ._poller import PROGRAM_EXITS, Poller, absorb_cancellation
from ._values import Reply, millis

ReplyHandler = Callable[[Reply], Awaitable[object]]

log = logging.getLogger("queue_client")


@dataclass(slots=True, eq=False)
class _Attempt:
    """One call of the handler."""

    id: wire.ReplyAttempt
    deadline: float
    task: "asyncio.Task[None]"
    stop_cause: StopCause | None = None


class Bridge(Poller[wire.Reply]):
    TAKE_METHOD, WITHDRAW_METHOD, MEMBER = "replies.take", "replies.withdraw", "replies"

    def __init__(
        self,
        connection: Connection,
        handler: ReplyHandler,
        channel: str | None,
        concurrency: int,
        on_failure: Callable[[QueueError], object],
    ) -> None:
        super().__init__(connection, {"channel": channel}, concurrency, on_failure)
        self._handler = handler
        self._acks = Batcher(connection, "replies.ack", "ids", RETRY_FOREVER)
        self._leases = LeaseKeeper[_Attempt](
            connection,
            "replies.renew",
            "replies",
            get_id=lambda attempt: attempt.id,
            get_deadline=lambda attempt: attempt.deadline,
            stop_handler=_stop_handler,
        )
        self._posted_ids: set[int] = set()  # The replies that have been posted, and whose acknowledgement is pending.

    async def _decline_item(self, item: wire.Reply, confirmed_at: float) -> None:
        """Posts it, since returning it would count as a failed attempt."""
        await self._handle_item(item, confirmed_at)

    async def _handle_item(self, item: wire.Reply, confirmed_at: float) -> None:
        # After an outage longer than the lease, a reply can arrive again before its acknowledgement has been sent.
        if item["id"] in self._posted_ids:
            return self._adjust_slots(1)
        attempt_id: wire.ReplyAttempt = {"id": item["id"], "attempt": item["attempt"]}
        while not self._leases.is_recent(confirmed_at):
            if (renewed_at := await self._leases.confirm(attempt_id)) is None:
                return self._adjust_slots(1)
            confirmed_at = renewed_at
        task = asyncio.current_task()
        assert task
        attempt = _Attempt(attempt_id, confirmed_at + self._connection.timeouts["replyAttemptMs"] / 1000, task)
        self._leases.add(attempt, confirmed_at)
        failure = None
        try:
            await self._handler(Reply._read(item))
        except PROGRAM_EXITS:
            raise
        except BaseException as error:
            failure = error
        finally:
            self._leases.remove(attempt)
            self._adjust_slots(1)
        if self._connection.is_ended:
            return
        if task.cancelling():
            await absorb_cancellation()
        with suppress(QueueError):
            await (self._acknowledge_reply(item["id"]) if failure is None else self._report_failure(attempt, failure))

    async def _acknowledge_reply(self, reply_id: int) -> None:
        self._posted_ids.add(reply_id)
        try:
            await self._acks.add(reply_id)
        finally:
            self._posted_ids.discard(reply_id)

    async def _report_failure(self, attempt: _Attempt, error: BaseException) -> None:
        reply_id, timeouts = attempt.id["id"], self._connection.timeouts
        if attempt.stop_cause == "ended":
            return
        if attempt.stop_cause == "expired":
            error = LeaseExpired(f"reply {reply_id}", timeouts["leaseMs"])
        elif attempt.stop_cause == "timeout":
            error = TimeoutError(f"reply {reply_id} was not posted within {timeouts['replyAttemptMs']} ms")
        limit, is_permanent = among(error, RetryAfter), among(error, GiveUp) is not None
        if not limit and not is_permanent:
            log.error("reply %d was not posted, and will be tried again", reply_id, exc_info=error)
        params = {
            **attempt.id,
            "permanent": is_permanent,
            "retryAfterMs": millis(limit.seconds) if limit else None,
            "error": describe(error),
        }
        # It names its attempt, so a repeat changes nothing.
        await self._connection.call("replies.fail", params, is_safe_to_repeat=True, retry_timeout=RETRY_FOREVER)


def _stop_handler(attempt: _Attempt, cause: StopCause) -> None:
    attempt.stop_cause = cause
    attempt.task.cancel()
