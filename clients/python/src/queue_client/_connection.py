"""JSON-RPC over a link that reconnects. A call is repeated only if that is safe."""

import asyncio
import itertools
import json
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from . import wire
from ._errors import QueueError, Refused, Unavailable, from_wire, in_doubt
from ._heartbeat import DEFAULT_HEARTBEAT, Heartbeat
from ._limits import MAX_PARAMS_BYTES
from ._link import DEFAULT_MAX_BACKOFF, Link, Target
from ._methods import REPEAT

RETRY_DELAY = 0.2
RETRY_FOREVER = math.inf
LONG_POLL = 15  # A call that fails after this long in flight was a long poll, so its retry timeout starts again.
HEARTBEATS_PER_LEASE = 5  # A silent socket is dropped within three heartbeats, which leaves time to renew on another.
RECONNECTS_PER_LEASE = 30

_encoder = json.JSONEncoder(separators=(",", ":"), allow_nan=False, ensure_ascii=False)


def encode(value: object) -> bytes:
    """As UTF-8. A lone surrogate has no such form, and becomes a JSON escape."""
    data = _encoder.encode(value).encode(errors="backslashreplace")
    if len(data) > MAX_PARAMS_BYTES:
        raise Refused("a call may have 4 MiB at most", "limit")
    return data


def new_key() -> str:
    return os.urandom(12).hex()


def ignore_failure(future: "asyncio.Future[Any]") -> None:
    """Keeps asyncio from logging its exception as never retrieved."""
    future.add_done_callback(lambda done: done.cancelled() or done.exception())


class LeaseObserver(Protocol):
    """The connection's events that affect leases."""

    def on_renewal_due(self) -> None:
        """The socket is new, or `leaseMs` has changed."""

    def on_leader_loading(self, dialed_at: float) -> None:
        """No lease was counting down at some time after `dialed_at`."""

    def on_end(self) -> None: ...


@dataclass(slots=True)
class _Call:
    data: bytes
    future: "asyncio.Future[Any]"
    is_safe_to_repeat: bool
    retry_timeout: float
    returns_confirmation: bool
    is_in_flight: bool = False
    sent_at: float = 0
    may_have_acted: bool = False
    failing_since: float | None = None


class Connection:
    timeouts: wire.Timeouts
    """The gateway's timeouts, as of the last heartbeat. `fetch_timeouts` must have succeeded once."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.on_notification: Callable[[Any], object] = lambda _: None
        self.on_open: Callable[[], object] = lambda: None
        """Called for each new socket, before the pending calls are sent."""
        self.on_end: Callable[[QueueError], object] = lambda _: None
        self.lease_duration = math.inf
        """`leaseMs` in seconds, once it is known."""
        self._loop = asyncio.get_running_loop()
        self._calls: dict[int, _Call] = {}
        self._ids = itertools.count(1)
        self._end_error: QueueError | None = None
        self._confirmed_at = -math.inf  # The latest time at which a call was sent that has since had its result.
        self._lease_observers: list[LeaseObserver] = []
        self._link = Link(target, self)
        self._heartbeat = Heartbeat(self._send_probe, self._link.drop_socket)

    @property
    def is_open(self) -> bool:
        return self._link.is_open

    @property
    def is_ended(self) -> bool:
        return self._link.is_closed

    async def fetch_timeouts(self, retry_timeout: float) -> None:
        info = await self.call("server.info", {}, retry_timeout=retry_timeout)
        if "timeouts" not in info:
            raise QueueError(f"gateway {info['version']} reports no timeouts: upgrade it first", "unsupported")
        self._apply_timeouts(info["timeouts"])

    def add_lease_observer(self, observer: LeaseObserver) -> None:
        self._lease_observers.append(observer)
        self._configure_intervals()

    def call(
        self,
        method: str,
        params: Mapping[str, object],
        *,
        is_safe_to_repeat: bool | None = None,
        retry_timeout: float | None = None,
    ) -> "asyncio.Future[Any]":
        """Calls are sent in the order in which they are made. One that is cancelled is not sent again."""
        if is_safe_to_repeat is None:
            repeat = REPEAT.get(method, "never")
            is_safe_to_repeat = bool(params.get("idempotencyKey")) if repeat == "keyed" else repeat != "never"
        return self.call_with_json(method, encode(params), is_safe_to_repeat, retry_timeout)

    def call_for_leases(
        self, method: str, params: Mapping[str, object], retry_timeout: float
    ) -> "asyncio.Future[tuple[Any, float]]":
        """For a repeatable call that takes or renews leases. It resolves to the result and `confirmed_at`.

        Each lease lasts at least `leaseMs` from `confirmed_at`, since the gateway had not lost this socket by then.
        For a long poll that is the time of the last heartbeat, rather than of the poll itself.
        """
        return self.call_with_json(method, encode(params), True, retry_timeout, returns_confirmation=True)

    def call_with_json(
        self,
        method: str,
        params: bytes,
        is_safe_to_repeat: bool,
        retry_timeout: float | None,
        *,
        returns_confirmation: bool = False,
    ) -> "asyncio.Future[Any]":
        future, call_id = self._loop.create_future(), next(self._ids)
        if self._end_error:
            future.set_exception(self._end_error)
            return future
        data = b'{"jsonrpc":"2.0","id":%d,"method":%b,"params":%b}' % (call_id, encode(method), params)
        retry_timeout = self.target.retry_timeout if retry_timeout is None else retry_timeout
        self._calls[call_id] = _Call(data, future, is_safe_to_repeat, retry_timeout, returns_confirmation)
        self._send_call(call_id)
        return future

    async def close(self) -> None:
        await self._link.close()

    # ---- For its link

    def handle_open(self) -> None:
        self._heartbeat.start()
        if self.lease_duration != math.inf:  # This gateway may have other timeouts than the last.
            self._send_probe()
        for observer in self._lease_observers:
            observer.on_renewal_due()
        self.on_open()
        for call_id in list(self._calls):
            self._send_call(call_id)

    def handle_message(self, data: str | bytes) -> None:
        self._heartbeat.record_message()
        message = json.loads(data)
        if "method" in message:
            self.on_notification(message)
        elif call := self._calls.get(call_id := message["id"]):
            call.is_in_flight = False
            if "error" not in message:
                del self._calls[call_id]
                self._confirmed_at = max(self._confirmed_at, call.sent_at)
                result = message["result"]
                if not call.future.done():
                    call.future.set_result((result, self._confirmed_at) if call.returns_confirmation else result)
            elif isinstance(error := from_wire(message["error"]), Unavailable):
                if self._loop.time() - call.sent_at > LONG_POLL:
                    call.failing_since = None
                self._record_failure(call_id, error)
                self._loop.call_later(RETRY_DELAY, self._send_call, call_id)
            else:
                self._fail_call(call_id, error)

    def handle_disconnect(self, cause: str) -> None:
        self._heartbeat.stop()
        for call_id, call in list(self._calls.items()):
            self._record_failure(call_id, Unavailable(cause, "unavailable", call.is_in_flight))

    def handle_end(self, error: QueueError) -> None:
        self._end_error = error
        self._heartbeat.stop()
        for observer in self._lease_observers:
            observer.on_end()
        for call_id, call in list(self._calls.items()):
            self._fail_call(call_id, in_doubt(error) if call.is_in_flight or call.may_have_acted else error)
        self.on_end(error)

    def handle_leader_loading(self, dialed_at: float) -> None:
        for observer in self._lease_observers:
            observer.on_leader_loading(dialed_at)

    # ---- Timeouts

    def _send_probe(self) -> None:
        self.call("server.info", {}, retry_timeout=0).add_done_callback(self._read_probe)

    def _read_probe(self, probe: "asyncio.Future[Any]") -> None:
        if not probe.exception() and "timeouts" in probe.result():
            self._apply_timeouts(probe.result()["timeouts"])

    def _apply_timeouts(self, timeouts: wire.Timeouts) -> None:
        self.timeouts = timeouts
        if (lease_duration := timeouts["leaseMs"] / 1000) != self.lease_duration:
            self.lease_duration = lease_duration
            self._configure_intervals()
            for observer in self._lease_observers:
                observer.on_renewal_due()

    def _configure_intervals(self) -> None:
        if self._lease_observers:
            self._heartbeat.configure(min(self.lease_duration / HEARTBEATS_PER_LEASE, DEFAULT_HEARTBEAT), True)
            self._link.max_backoff = min(self.lease_duration / RECONNECTS_PER_LEASE, DEFAULT_MAX_BACKOFF)

    # ---- Calls

    def _send_call(self, call_id: int) -> None:
        call = self._calls.get(call_id)
        if call and call.future.done():
            del self._calls[call_id]
        elif call and not call.is_in_flight:
            call.sent_at = self._loop.time()
            call.is_in_flight = self._link.send(call.data)

    def _record_failure(self, call_id: int, cause: Unavailable) -> None:
        """Leaves the call pending, unless a repeat is unsafe or its retry timeout has passed."""
        call, now = self._calls[call_id], self._loop.time()
        # A call that was in flight on a lost socket had reached a gateway since its last failure.
        if call.is_in_flight or call.failing_since is None:
            call.failing_since = now
        call.is_in_flight = False
        call.may_have_acted |= cause.in_doubt
        if now - call.failing_since >= call.retry_timeout or (call.may_have_acted and not call.is_safe_to_repeat):
            self._fail_call(call_id, Unavailable(str(cause), cause.reason, call.may_have_acted))

    def _fail_call(self, call_id: int, error: QueueError) -> None:
        future = self._calls.pop(call_id).future
        if not future.done():
            future.set_exception(error)
