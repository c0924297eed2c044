import asyncio
import re
import signal
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from ssl import SSLContext
from typing import Any, TypeVar, Unpack, overload

from . import _signals
from ._batcher import Batcher
from ._bridge import Bridge, ReplyHandler
from ._connection import Connection, new_key
from ._errors import QueueError
from ._following import follow_replies, stream_answer
from ._link import Target
from ._methods import Calls
from ._options import SendOptions, to_wire
from ._poller import Poller
from ._receipt import Receipt
from ._values import Reply
from ._worker import TurnHandler, Worker

T = TypeVar("T", bound=TurnHandler)
R = TypeVar("R", bound=ReplyHandler)

CONNECT_TIMEOUT = 5  # Long enough for a gateway that is starting, and short enough to report a wrong address soon.
DEFAULT_RETRY_TIMEOUT = 60
CANCEL_GRACE = 5  # For the `finally` blocks of handlers that outlast the drain.


def connect(
    url: str | Sequence[str],
    token: str,
    *,
    retry_timeout: float = DEFAULT_RETRY_TIMEOUT,
    drain: float = 60,
    ssl: SSLContext | None = None,
) -> AbstractAsyncContextManager["Queue"]:
    """Connects to a gateway, or to any of several that share a queue.

    While no gateway can be reached, a call is retried for `retry_timeout` seconds before it raises `Unavailable`.
    On leaving the block, handlers have `drain` seconds to finish. Turns that are left are interrupted.
    """
    urls = [re.sub("(?i)^(ws|http)", "http", it.strip()).rstrip("/") for it in ([url] if isinstance(url, str) else url)]
    if not urls or not all(it.startswith(("http://", "https://")) for it in urls):
        raise ValueError("the URL must begin with http or https")
    return open_queue(Target(urls, token.strip(), retry_timeout, ssl), drain)


@asynccontextmanager
async def open_queue(target: Target, drain: float) -> AsyncIterator["Queue"]:
    queue = Queue(Connection(target))
    try:
        await queue._connection.fetch_timeouts(min(target.retry_timeout, CONNECT_TIMEOUT))
        yield queue
    except asyncio.CancelledError:
        if not queue._cause:
            raise
        queue._uncancel()
    finally:
        await queue._close(drain)
    if queue._cause and not (queue._is_served and isinstance(queue._cause, SystemExit)):
        raise queue._cause


class Queue(Calls):
    """A connection to a gateway, which mends itself. `connect` and `local` give one."""

    def __init__(self, connection: Connection) -> None:
        self.url = connection.target.urls[0]
        """The gateway's address, or the first of them. Its console is there too."""
        self._connection = connection
        self._sends = Batcher(connection, "chat.sendMany", "messages", connection.target.retry_timeout)
        self._pollers: list[Poller[Any]] = []
        self._task = asyncio.current_task()
        self._cause: BaseException | None = None  # Why the block is being left.
        self._is_served = self._is_closing = False
        self._end = asyncio.Event()

    async def send(self, session: str, text: str, **options: Unpack[SendOptions]) -> Receipt:
        """Sends a message, and returns once it is stored. Messages get in in the order of the calls."""
        message = {"idempotencyKey": new_key(), **to_wire(options), "sessionKey": session, "message": text}
        message["follow"] = False
        return Receipt(self._connection, session, options.get("owner"), await self._sends.add(message))

    def stream(self, session: str, text: str, **options: Unpack[SendOptions]) -> AsyncIterator[str]:
        """Sends a message, and gives the text that its run streams. That always ends with the whole answer."""
        return stream_answer(self._connection.target, session, lambda: self.send(session, text, **options))

    def follow(
        self,
        session: str,
        *,
        channel: str | None = None,
        chat: str | None = None,
        thread: str | None = None,
        owner: str | None = None,
    ) -> AsyncIterator[Reply]:
        """For a chat window: gives each of your replies in a session or on one route, and first those you missed."""
        route = {"channel": channel, "chat": chat, "thread": thread, "owner": owner}
        return follow_replies(self._connection.target, session, route)

    @overload
    def worker(self, handler: T) -> T: ...
    @overload
    def worker(self, *, agent: str | None = None, concurrency: int = 16) -> Callable[[T], T]: ...
    def worker(self, handler: Any = None, *, agent: str | None = None, concurrency: int = 16) -> Any:
        """Has a handler answer turns, `concurrency` at a time, not counting those that await a person or a child."""

        def start(handler: T) -> T:
            self._add(Worker(self._connection, handler, agent, concurrency, self._leave))
            return handler

        return start(handler) if handler else start

    @overload
    def replies(self, handler: R) -> R: ...
    @overload
    def replies(self, *, channel: str | None = None, concurrency: int = 64) -> Callable[[R], R]: ...
    def replies(self, handler: Any = None, *, channel: str | None = None, concurrency: int = 64) -> Any:
        """Has a handler post replies. Each is acknowledged when it returns, and tried again if it raises."""

        def start(handler: R) -> R:
            self._add(Bridge(self._connection, handler, channel, concurrency, self._leave))
            return handler

        return start(handler) if handler else start

    async def serve(self) -> None:
        """Lets its workers and bridges run. It returns on SIGTERM or Ctrl-C, and raises if they cannot go on."""
        self._is_served = True
        await self._end.wait()
        if isinstance(self._cause, QueueError):
            raise self._cause

    async def _call(self, method: str, params: Any) -> Any:
        return await self._connection.call(method, params)

    def _add(self, poller: Poller[Any]) -> None:
        if not self._pollers:
            _signals.add_listener(self._terminate)
        self._pollers.append(poller)

    def _terminate(self, signal_number: int) -> None:
        # A block that Ctrl-C cuts short exits with the status by which shells report that signal.
        self._leave(SystemExit(128 + signal_number if signal_number == signal.SIGINT else 0))

    def _leave(self, cause: BaseException) -> None:
        """Ends `serve`, or else cuts the block short, as a task group does when one of its tasks fails."""
        if self._cause or self._is_closing:
            return
        self._cause = cause
        self._end.set()
        if self._task and not self._is_served:
            self._task.cancel()

    def _uncancel(self) -> None:
        if self._task:
            self._task.uncancel()

    async def _close(self, drain: float) -> None:
        self._is_closing = True
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(drain):
                    await asyncio.gather(*(poller.stop() for poller in self._pollers))
        finally:
            _signals.remove_listener(self._terminate)
            # This cancels the handlers that are left.
            await self._connection.close()
            if tasks := [task for poller in self._pollers for task in poller.tasks]:
                _, pending = await asyncio.wait(tasks, timeout=CANCEL_GRACE)
                for task in pending:
                    task.cancel()
