"""Turns SIGTERM and Ctrl-C into a drain of each queue that has a worker or a bridge."""

import asyncio
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

Listener = Callable[[int], object]

_listeners: dict[Listener, asyncio.AbstractEventLoop] = {}
_replaced_handlers: dict[signal.Signals, Any] = {}


def add_listener(listener: Listener) -> None:
    """An app that has its own handler for a signal, as a web server does, keeps it and decides when to exit."""
    if threading.current_thread() is not threading.main_thread():
        return
    if not _listeners:
        for number in (signal.SIGTERM, signal.SIGINT):
            if _is_default_handler(signal.getsignal(number)):
                _replaced_handlers[number] = signal.signal(number, _notify_listeners)
    _listeners[listener] = asyncio.get_running_loop()


def remove_listener(listener: Listener) -> None:
    if _listeners.pop(listener, None) and not _listeners:
        while _replaced_handlers:
            number, handler = _replaced_handlers.popitem()
            if signal.getsignal(number) in (_notify_listeners, signal.SIG_DFL):
                signal.signal(number, handler)


def _is_default_handler(handler: object) -> bool:
    # `asyncio.run` installs a partial of a method of its runner for SIGINT, which ends in KeyboardInterrupt.
    owner = getattr(getattr(handler, "func", None), "__self__", None)
    return handler in (signal.SIG_DFL, signal.default_int_handler) or isinstance(owner, asyncio.Runner)


def _notify_listeners(number: int, _: FrameType | None) -> None:
    """A second signal ends the process at once, even if its event loop is blocked."""
    for replaced in _replaced_handlers:
        if signal.getsignal(replaced) is _notify_listeners:
            signal.signal(replaced, signal.SIG_DFL)
    for listener, loop in _listeners.items():
        loop.call_soon_threadsafe(listener, number)
