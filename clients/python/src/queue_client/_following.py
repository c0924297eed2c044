"""Listening to one session.

Each listener has a socket of its own: the gateway counts a reply as read once it has sent it, so a socket must get only
what somebody is reading.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from . import wire
from ._connection import Connection, ignore_failure, new_key
from ._link import Target
from ._receipt import Receipt
from ._values import Reply

# A new socket, or a gap in what came over the last.
GAP = {"method": "missed"}
END = {"method": "end"}


class _Following:
    def __init__(self, target: Target, kind: wire.NotificationKind, subject: dict[str, object]) -> None:
        self.connection = Connection(target)
        self.heard: asyncio.Queue[Any] = asyncio.Queue()
        self.connection.on_notification = self.connection.on_end = self.heard.put_nowait
        self.sockets = 1
        self._kind, self._subject = kind, subject

    def subscribe(self) -> "asyncio.Future[Any]":
        ignore_failure(self.connection.call("events.select", {"kinds": [self._kind]}))
        return self.connection.call("events.subscribe", self._subject)

    def resubscribe(self) -> None:
        self.sockets += 1
        self.heard.put_nowait(GAP)
        self.subscribe().add_done_callback(lambda done: self.heard.put_nowait(done.exception() or GAP))

    async def next(self) -> Any:
        heard = await self.heard.get()
        if isinstance(heard, Exception):
            raise heard
        return heard


@asynccontextmanager
async def _follow(target: Target, kind: wire.NotificationKind, **subject: object) -> AsyncIterator[_Following]:
    following = _Following(target, kind, subject)
    try:
        await following.subscribe()
        following.connection.on_open = following.resubscribe
        yield following
    finally:
        await following.connection.close()


async def stream_answer(target: Target, session: str, send: Callable[[], Awaitable[Receipt]]) -> AsyncIterator[str]:
    async with _follow(target, "delta", sessionKey=session) as following:
        receipt = await send()

        async def await_whole() -> str:
            try:
                reply = await receipt.reply()
                # One more round trip, so that the last pieces have come.
                await following.connection.call("server.info", {})
                return reply
            finally:
                following.heard.put_nowait(END)

        whole = asyncio.create_task(await_whole())
        pieces, has_gap = [], False
        try:
            while (heard := await following.next()) is not END:
                has_gap = has_gap or heard["method"] == "missed"
                delta = heard.get("params")
                if not has_gap and (delta["run"] == receipt.details.get("run") or receipt.run_id in delta["runIds"]):
                    pieces.append(delta["text"])
                    yield delta["text"]
            reply, shown = await whole, "".join(pieces)
        finally:
            whole.cancel()
        if not shown.endswith(reply):
            yield reply.removeprefix(shown) if reply.startswith(shown) else f"\n\n{reply}"


async def follow_replies(target: Target, session: str, route: dict[str, str | None]) -> AsyncIterator[Reply]:
    async with _follow(target, "reply", sessionKey=session, owner=route["owner"]) as following:
        # What was sent into a dying socket counts as seen, so after the first list only this cursor is trusted.
        caught_up_to = 0

        async def missed(*, only_unseen: bool) -> list[wire.Reply]:
            nonlocal caught_up_to
            replies: list[wire.Reply] = []
            sockets = following.sockets
            params = {**route, "sessionKey": session, "unseen": only_unseen, "cursor": caught_up_to}
            while params["cursor"] is not None:
                # Listing marks replies as seen. With the key, a repeat after a lost response lists them again.
                page = await following.connection.call("chat.replies", {**params, "idempotencyKey": new_key()})
                params["cursor"] = page["nextCursor"]
                replies += page["replies"]
            if sockets == following.sockets:
                caught_up_to = page["newest"] or caught_up_to
            return replies

        given: set[int] = set()
        replies = await missed(only_unseen=True)
        while True:
            for reply in replies:
                if reply["id"] not in given and _is_on(route, reply):
                    given.add(reply["id"])
                    yield Reply._read(reply)
            heard = await following.next()
            replies = await missed(only_unseen=False) if heard["method"] == "missed" else [heard["params"]]


def _is_on(route: dict[str, str | None], reply: wire.Reply) -> bool:
    """Whether it matches as much of the route as was named."""
    channel = route["channel"] and route["channel"].lower()
    named = [(channel, reply["channel"]), (route["chat"], reply.get("chat")), (route["thread"], reply.get("thread"))]
    return all(wanted in (None, actual) for wanted, actual in named)
