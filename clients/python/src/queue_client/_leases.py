"""Renews the leases of one worker or bridge, and stops each handler before its lease can end.

The gateway may notice a lost socket at any time after the last call that it received. So a lease is certain only until
`leaseMs` after a confirmed call was sent, whatever becomes of later connection attempts.
"""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Generic, Literal, TypeVar

from ._connection import RETRY_DELAY, RETRY_FOREVER, Connection
from ._errors import NotFound, QueueError, Unavailable, from_wire
from ._limits import MAX_BATCH_SIZE

Holder = TypeVar("Holder")

StopCause = Literal["expired", "ended", "timeout"]
"""`expired`: no renewal was confirmed in time, although the gateway may still hold the lease.
`ended`: the gateway no longer holds it, or this client is giving it up.
`timeout`: the holder's own deadline has come.
"""

RENEWALS_PER_LEASE = 10
MAX_RENEWAL_INTERVAL = 3.0
# A handler is stopped this long before its lease can end, to allow for a late timer and for its cleanup.
STOP_MARGIN_FRACTION = 0.1
MAX_STOP_MARGIN = 1.0


class LeaseKeeper(Generic[Holder]):
    """One timer and one batched call serve all of its leases.

    `member` is the parameter of `method` that lists them. `get_deadline` returns a time that no renewal extends.
    """

    def __init__(
        self,
        connection: Connection,
        method: str,
        member: str,
        *,
        get_id: Callable[[Holder], object],
        stop_handler: Callable[[Holder, StopCause], None],
        get_deadline: Callable[[Holder], float] = lambda _: math.inf,
    ) -> None:
        self._connection, self._method, self._member = connection, method, member
        self._get_id, self._stop_handler, self._get_deadline = get_id, stop_handler, get_deadline
        self._loop = asyncio.get_running_loop()
        # When each holder's handler must stop, unless a renewal is confirmed first.
        self._stop_times: dict[Holder, float] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._next_renewal_at = -math.inf
        connection.add_lease_observer(self)

    def is_recent(self, confirmed_at: float) -> bool:
        """Whether a handler may start without `confirm`. After `abortGraceMs`, an aborted turn ends within a lease."""
        max_age = min(self._connection.lease_duration, self._connection.timeouts["abortGraceMs"] / 1000) / 2
        return self._loop.time() - confirmed_at < max_age and not self._connection.is_ended

    async def confirm(self, lease_id: object) -> float | None:
        """Renews one lease that has no handler yet. Returns its new `confirmed_at`, or None if none should start."""
        with suppress(QueueError):
            while True:
                result, confirmed_at = await self._call_renew([lease_id], RETRY_FOREVER)
                [renewal] = result["results"]
                if "error" not in renewal:
                    return None if renewal["result"].get("aborted") else confirmed_at
                if not isinstance(from_wire(renewal["error"]), Unavailable):
                    break
                await asyncio.sleep(RETRY_DELAY)
        return None

    def add(self, holder: Holder, confirmed_at: float) -> None:
        """`confirmed_at` must be recent, so that the next check comes before the holder's stop time."""
        self._stop_times[holder] = self._compute_stop_time(confirmed_at)
        if not self._timer:
            self._next_renewal_at = self._loop.time() + self._renewal_interval
            self._timer = self._loop.call_at(self._next_renewal_at, self._check_leases)

    def remove(self, holder: Holder) -> None:
        self._stop_times.pop(holder, None)

    def on_renewal_due(self) -> None:
        self._next_renewal_at = -math.inf
        self._check_leases()

    def on_leader_loading(self, dialed_at: float) -> None:
        # A lease that is overdue may have ended under the previous leader.
        self._stop_overdue_handlers()
        self._stop_times = dict.fromkeys(self._stop_times, self._compute_stop_time(dialed_at))

    def on_end(self) -> None:
        for holder in list(self._stop_times):
            self._stop_holder(holder, "ended")
        self._check_leases()

    @property
    def _renewal_interval(self) -> float:
        return min(self._connection.lease_duration / RENEWALS_PER_LEASE, MAX_RENEWAL_INTERVAL)

    @property
    def _stop_margin(self) -> float:
        return min(self._connection.lease_duration * STOP_MARGIN_FRACTION, MAX_STOP_MARGIN)

    def _compute_stop_time(self, confirmed_at: float) -> float:
        return confirmed_at + self._connection.lease_duration - self._stop_margin

    def _check_leases(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        next_stop_at = self._stop_overdue_handlers()
        if not self._stop_times:
            return
        if (now := self._loop.time()) >= self._next_renewal_at:
            self._next_renewal_at = now + self._renewal_interval
            holders = list(self._stop_times) if self._connection.is_open else []
            for start in range(0, len(holders), MAX_BATCH_SIZE):
                batch = holders[start : start + MAX_BATCH_SIZE]
                call = self._call_renew(list(map(self._get_id, batch)), retry_timeout=0)
                call.add_done_callback(partial(self._apply_renewals, batch))
        self._timer = self._loop.call_at(min(self._next_renewal_at, next_stop_at), self._check_leases)

    def _stop_overdue_handlers(self) -> float:
        """Returns the earliest stop time of the handlers that remain."""
        now, margin, next_stop_at = self._loop.time(), self._stop_margin, math.inf
        for holder, stop_at in list(self._stop_times.items()):
            timeout_at = self._get_deadline(holder) - margin
            if now >= stop_at:
                self._stop_holder(holder, "expired")
            elif now >= timeout_at:
                self._stop_holder(holder, "timeout")
            else:
                next_stop_at = min(next_stop_at, stop_at, timeout_at)
        return next_stop_at

    def _stop_holder(self, holder: Holder, cause: StopCause) -> None:
        del self._stop_times[holder]
        self._stop_handler(holder, cause)

    def _apply_renewals(self, holders: list[Holder], call: "asyncio.Future[tuple[Any, float]]") -> None:
        if call.exception():
            return
        result, confirmed_at = call.result()
        stop_at = self._compute_stop_time(confirmed_at)
        for holder, renewal in zip(holders, result["results"], strict=True):
            if holder not in self._stop_times:
                continue
            if "error" not in renewal:
                self._stop_times[holder] = stop_at
            elif isinstance(from_wire(renewal["error"]), NotFound):
                self._stop_holder(holder, "ended")

    def _call_renew(self, lease_ids: list[object], retry_timeout: float) -> "asyncio.Future[tuple[Any, float]]":
        return self._connection.call_for_leases(self._method, {self._member: lease_ids}, retry_timeout)
