"""Keeps one WebSocket open to any of the gateways, and reconnects with backoff."""

import asyncio
import ipaddress
import itertools
import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ssl import SSLContext
from typing import Any, Protocol
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.frames import CloseCode

from ._errors import Denied, QueueError, Unavailable

DIAL_TIMEOUT = 5
MIN_BACKOFF = 0.02
DEFAULT_MAX_BACKOFF = 1.0
FATAL_CLOSE_CODES = {CloseCode.PROTOCOL_ERROR, CloseCode.POLICY_VIOLATION, CloseCode.MESSAGE_TOO_BIG}


@dataclass(frozen=True)
class Target:
    urls: Sequence[str]
    token: str
    retry_timeout: float
    ssl: SSLContext | None = None
    allows_proxy: bool = True
    """Whether the proxy of the environment applies. It never does to a loopback address."""


class LinkListener(Protocol):
    def handle_open(self) -> None: ...

    def handle_message(self, data: str | bytes) -> None: ...

    def handle_disconnect(self, cause: str) -> None:
        """The socket has closed, or could not be opened."""

    def handle_end(self, error: QueueError) -> None:
        """The link is closed permanently."""

    def handle_leader_loading(self, dialed_at: float) -> None:
        """A handshake that began at `dialed_at` was refused by a leader that is still loading the queue."""


class Link:
    def __init__(self, target: Target, listener: LinkListener) -> None:
        self.max_backoff = DEFAULT_MAX_BACKOFF
        self._target, self._listener = target, listener
        self._socket: ClientConnection | None = None
        self._send_queue: asyncio.Queue[bytes] = asyncio.Queue()
        self._task = asyncio.create_task(self._run_connect_loop())
        self._task.add_done_callback(self._report_end)

    @property
    def is_open(self) -> bool:
        return self._socket is not None

    @property
    def is_closed(self) -> bool:
        """Also true once `asyncio.run` has begun to cancel the remaining tasks."""
        return self._task.done() or self._task.cancelling() > 0

    def send(self, data: bytes) -> bool:
        """Returns False while there is no socket."""
        if self._socket:
            self._send_queue.put_nowait(data)
        return self.is_open

    def drop_socket(self) -> None:
        """Sends no close frame, which the gateway would take as a bridge's release of its replies."""
        if self._socket:
            self._socket.transport.abort()

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    def _report_end(self, task: "asyncio.Task[None]") -> None:
        error = None if task.cancelled() else task.exception()
        if not isinstance(error, QueueError):
            error = QueueError(f"the connection failed: {error!r}" if error else "the client has been closed", "closed")
        self._listener.handle_end(error)

    async def _run_connect_loop(self) -> None:
        loop, backoff = asyncio.get_running_loop(), MIN_BACKOFF
        for url in itertools.cycle(self._target.urls):
            dialed_at = loop.time()
            try:
                socket = await self._dial(url)
            # Proxy settings can fail with any type, such as ImportError for SOCKS.
            except Exception as error:
                response = error.response if isinstance(error, InvalidStatus) else None
                if response and response.status_code == 401:
                    raise Denied("the token is not valid, or no longer", "denied") from None
                if response and response.headers.get_all("queue-leader") == ["none"]:
                    self._listener.handle_leader_loading(dialed_at)
                cause, backoff = str(error) or type(error).__name__, 2 * backoff
            else:
                cause, backoff = await self._serve_socket(socket), MIN_BACKOFF
            self._listener.handle_disconnect(f"{url}: {cause}")
            backoff = min(backoff, self.max_backoff)
            await asyncio.sleep(backoff * random.uniform(0.5, 1))

    async def _dial(self, url: str) -> ClientConnection:
        tls: dict[str, Any] = {"ssl": self._target.ssl} if self._target.ssl and url.startswith("https") else {}
        return await connect(
            f"ws{url.removeprefix('http')}/ws",
            additional_headers={"Authorization": f"Bearer {self._target.token}"},
            proxy=True if self._target.allows_proxy and not _is_loopback(url) else None,
            open_timeout=DIAL_TIMEOUT,
            ping_interval=None,
            compression=None,
            max_size=None,
            **tls,
        )

    async def _serve_socket(self, socket: ClientConnection) -> str:
        """Returns the reason why the socket closed."""
        self._socket, self._send_queue = socket, asyncio.Queue()
        writer = asyncio.create_task(_write_messages(socket, self._send_queue))
        try:
            self._listener.handle_open()
            while True:
                self._listener.handle_message(await socket.recv())
        except ConnectionClosed as closed:
            if closed.rcvd and closed.rcvd.code == CloseCode.POLICY_VIOLATION:
                raise Denied(closed.rcvd.reason, "denied") from None
            if closed.rcvd and closed.rcvd.code in FATAL_CLOSE_CODES:
                raise Unavailable(closed.rcvd.reason, "closed") from None
            return (closed.rcvd and closed.rcvd.reason) or "the connection was lost"
        finally:
            self.drop_socket()
            self._socket = None
            writer.cancel()


async def _write_messages(socket: ClientConnection, send_queue: asyncio.Queue[bytes]) -> None:
    with suppress(ConnectionClosed):  # The reader reports it.
        while True:
            await socket.send(await send_queue.get(), text=True)


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
