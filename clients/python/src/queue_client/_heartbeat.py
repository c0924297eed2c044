"""Detects a socket that is open but no longer carries responses."""

import asyncio
from collections.abc import Callable

DEFAULT_HEARTBEAT = 3.0
MIN_SILENT_TICKS = 2
MAX_SILENT_TICKS = 16


class Heartbeat:
    """It counts ticks rather than time, so a blocked event loop is not mistaken for a silent gateway."""

    def __init__(self, send_probe: Callable[[], object], on_timeout: Callable[[], object]) -> None:
        self._send_probe, self._on_timeout = send_probe, on_timeout
        self._loop = asyncio.get_running_loop()
        self._interval = DEFAULT_HEARTBEAT
        self._probes_every_tick = self._has_probed = False
        self._timer: asyncio.TimerHandle | None = None
        # Whole intervals without a message. It is -1 during an interval that has had one.
        self._silent_ticks = 0
        # Doubles after each timeout, in case a large message is on a slow connection. A timely response resets it.
        self._silent_tick_limit = MIN_SILENT_TICKS

    def configure(self, interval: float, probes_every_tick: bool) -> None:
        """Without `probes_every_tick`, it probes only after a silent interval."""
        self._probes_every_tick = probes_every_tick
        if interval != self._interval:
            self._interval = interval
            if self._timer:
                self.start()

    def start(self) -> None:
        self.stop()
        self._silent_ticks, self._has_probed = 0, False
        self._timer = self._loop.call_later(self._interval, self._tick)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def record_message(self) -> None:
        if self._has_probed and self._silent_ticks < MIN_SILENT_TICKS:
            self._silent_tick_limit = MIN_SILENT_TICKS
        self._silent_ticks, self._has_probed = -1, False

    def _tick(self) -> None:
        self._silent_ticks += 1
        if self._silent_ticks >= self._silent_tick_limit:
            self._silent_tick_limit = min(2 * self._silent_tick_limit, MAX_SILENT_TICKS)
            self._timer = None
            self._on_timeout()
            return
        self._timer = self._loop.call_later(self._interval, self._tick)
        if self._probes_every_tick or self._silent_ticks == 1:
            self._has_probed = True
            self._send_probe()
