import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Unpack

from . import wire
from ._connection import RETRY_FOREVER, Connection, new_key
from ._errors import Aborted, NoAnswer, NotFound, QueueError
from ._options import ChildOptions, to_wire
from ._values import Answer, Batch, Message, Outcome, millis

MAX_TEXT = 1 << 18
# What a turn is taken to be doing when it does several things, the greatest first.
ACTIVITIES: tuple[wire.Activity, ...] = ("person", "tool", "model")

current: ContextVar["Turn"] = ContextVar("turn")


def current_turn() -> "Turn":
    """The turn that this task works for, as in a framework's tool. Outside a handler it raises `LookupError`."""
    return current.get()


class Turn:
    """One run of your agent. On an abort, its handler is cancelled."""

    def __init__(self, connection: Connection, details: wire.Turn, adjust_slots: Callable[[int], None]) -> None:
        self.session = details["sessionKey"]
        """The conversation's key."""
        self.prompt = details["prompt"]
        """The messages that it started with, as text for a model."""
        self.owner = details["owner"]
        self.attempt = details["attempt"]
        """1, or more if its messages have been in a turn before."""
        self.reset = details["reset"]
        """The session has been reset since a worker last had it, so forget its transcript."""
        self.memo = details["memo"]
        """What `set_memo` has kept for this session."""
        self.details = details
        """All that the gateway said of it, such as its route."""
        self.aborted: str | None = None
        """Why it has been asked to end, if it has."""

        self._connection, self._adjust_slots = connection, adjust_slots
        self._task = asyncio.current_task()
        self._is_over = False
        self._is_lease_lost = False
        # The error to finish it with, if its lease was lost while the gateway may still hold it.
        self._lease_failure: QueueError | None = None
        self._calls: dict[asyncio.Future[Any], str] = {}  # Those that are pending, with their methods.
        self._doing: list[wire.Activity] = []
        self._waits = 0
        self._unsent_text: list[str] = []
        self._streaming: asyncio.Task[None] | None = None
        # Calls that bring messages, and whose callers were cancelled.
        self._left_seams: list[asyncio.Future[Any]] = []
        self._left_questions: dict[str, asyncio.Future[Any]] = {}

    @cached_property
    def batch(self) -> Batch:
        """The messages that it started with, as data."""
        return Batch._read(self.details)

    @property
    def messages(self) -> list[Message]:
        return self.batch.messages

    def model(self) -> AbstractAsyncContextManager[None]:
        """Wrap each model call in it, for the watchdog."""
        return self._during("model")

    def tool(self) -> AbstractAsyncContextManager[None]:
        """Wrap each tool call in it, so that a rate limit afterwards does not have the tool run twice."""
        return self._during("tool")

    @asynccontextmanager
    async def person(self) -> AsyncIterator[None]:
        """Wrap a wait for a person in it. Meanwhile the turn takes no slot."""
        with self._waiting():
            async with self._during("person"):
                yield

    async def report(self, activity: wire.Activity) -> None:
        """Says what it does from now on, for a framework's hooks that cannot wrap a call."""
        await self._call("worker.progress", activity=activity)

    def progress(self) -> None:
        """Tells the watchdog that a long call shows signs of life."""
        self.stream("")

    def stream(self, text: str) -> None:
        """Adds to the reply that is forming."""
        self._unsent_text.append(text)
        self._streaming = self._streaming or asyncio.create_task(self._send_text())

    async def seam(self, *, last: bool = False) -> Batch | None:
        """Takes what the user has said meanwhile. Call it after each batch of tool calls, and give it to the model.

        Before finishing, pass `last`: after None nothing more is steered in, and otherwise go on and ask again.
        If it is cancelled, the next call has the messages, and if there is none they get a later turn.
        """
        await self._streamed()
        while True:
            is_own = not self._left_seams
            call = self._call("worker.seam", last=last, idempotencyKey=new_key()) if is_own else self._left_seams.pop(0)
            try:
                steer = (await asyncio.shield(call))["steer"]
            except asyncio.CancelledError:
                self._left_seams.append(call)
                raise
            if steer or is_own:
                return Batch._read(steer) if steer else None

    async def say(self, text: str, data: object = None) -> None:
        """Says something before the answer."""
        await self._streamed()
        await self._call("worker.say", text=text, data=data, idempotencyKey=new_key())

    async def ask(
        self, text: str, *, choices: Sequence[str] = (), approver: str | None = None, timeout: float | None = None
    ) -> str | None:
        """Asks a person. It gives their choice as you spelt it, or their text, or None if the question lapses.

        That happens after `timeout` seconds. By default it is an hour, or 5 minutes once another owner is waiting.
        """
        answer = await self.question(text, choices=choices, approver=approver, timeout=timeout)
        return None if answer is None else answer.choice or answer.message.text

    async def question(
        self, text: str, *, choices: Sequence[str] = (), approver: str | None = None, timeout: float | None = None
    ) -> Answer | None:
        """The same, with who answered and their whole message."""
        await self._streamed()
        key = new_key()
        call = self._call(
            "worker.ask", text=text, choices=choices, approver=approver, timeoutMs=millis(timeout), idempotencyKey=key
        )
        with self._waiting(), self._cancelling(key):
            self._left_questions[key] = call
            answer = (await asyncio.shield(call))["answer"]
            del self._left_questions[key]
        return Answer(Message._read(answer), answer["owner"], answer["choice"]) if answer else None

    async def child(self, text: str, **options: Unpack[ChildOptions]) -> str:
        """Has a worker answer `text`, by default for this agent, and gives its reply. It ends with this turn."""
        params = {"agent": self.details["agent"], **to_wire(options), "message": text, "idempotencyKey": new_key()}
        with self._waiting(), self._cancelling(params["idempotencyKey"], options.get("session")):
            outcome = Outcome._read(await self._call("worker.child", **params))
        if outcome.status != "completed":
            raise NoAnswer(outcome)
        return outcome.reply or ""

    async def set_memo(self, text: str | None) -> None:
        """Keeps up to 1 KiB for this session's later turns, until a reset."""
        await self._call("worker.memo", text=text)
        self.memo = text

    # ---- For its worker

    def _watch(self, done: "asyncio.Future[Any] | None" = None) -> None:
        """Long-polls for an abort."""
        if done and not done.cancelled() and done.exception():
            self._lose_lease()
        elif not self.aborted:
            self._call("worker.watch").add_done_callback(self._watch)

    def _lose_lease(self, failure: QueueError | None = None) -> None:
        self._lease_failure = self._lease_failure or failure
        self._is_lease_lost = True
        self._abort("lease_lost")
        for call in self._calls:
            call.cancel()

    async def _finalize(self) -> list[int]:
        """After the handler: frees its slot, and returns the items that arrived too late for it."""
        if not self._waits:
            self._adjust_slots(1)
        await self._streamed()
        # Naming the turn would renew a lease that is being left to end.
        for key in () if self._is_lease_lost else self._left_questions:
            self._send("worker.cancel", idempotencyKey=key)
        unread: list[wire.Message] = []
        if left := [*self._left_seams, *self._left_questions.values()]:
            for result in await asyncio.gather(*left, return_exceptions=True):
                if isinstance(result, dict) and (steer := result.get("steer")):
                    unread += steer["summarized"] + steer["messages"]
                elif isinstance(result, dict) and result.get("answer"):
                    unread.append(result["answer"])
        self._abort("ended")
        return [message["item"] for message in unread]

    # ---- Calls

    def _abort(self, reason: str) -> None:
        if not self.aborted and not self._is_over and self._task:
            self._task.cancel()
        self.aborted = self.aborted or reason

    def _call(self, method: str, **params: object) -> "asyncio.Future[Any]":
        if self.aborted:
            raise Aborted(self.aborted)
        return self._send(method, **params)

    def _send(self, method: str, **params: object) -> "asyncio.Future[Any]":
        # Text that is repeated would be shown twice.
        is_safe = method != "worker.progress" or "text" not in params
        params["turn"] = self.details["turn"]
        call = self._connection.call(method, params, is_safe_to_repeat=is_safe, retry_timeout=RETRY_FOREVER)
        self._calls[call] = method
        # It runs before the caller wakes, so a handler is cancelled in the call that learns of its abort.
        call.add_done_callback(self._note_result)
        return call

    def _note_result(self, call: "asyncio.Future[Any]") -> None:
        method = self._calls.pop(call)
        if call.cancelled():
            return
        # For a child, `NotFound` can also mean that its answer was evicted.
        if isinstance(call.exception(), NotFound) and method != "worker.child":
            self._lose_lease()
        elif not call.exception() and call.result()["aborted"]:
            self._abort(call.result().get("reason") or "aborted")

    @contextmanager
    def _cancelling(self, key: str, session: str | None = None) -> Iterator[None]:
        """Closes a question, or cancels a child, whose caller is cancelled."""
        try:
            yield
        except asyncio.CancelledError:
            if not self.aborted:
                self._send("worker.cancel", idempotencyKey=key, sessionKey=session)
            raise

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._waits += 1
        if self._waits == 1 and not self._is_over:
            self._adjust_slots(1)
        try:
            yield
        finally:
            self._waits -= 1
            if self._waits == 0 and not self._is_over:
                self._adjust_slots(-1)

    @asynccontextmanager
    async def _during(self, activity: wire.Activity) -> AsyncIterator[None]:
        self._doing.append(activity)
        try:
            if activity == "tool":
                await self.report("tool")
            elif self.aborted:
                raise Aborted(self.aborted)
            if activity != "tool" or "person" in self._doing:
                self._report_greatest()
            yield
        finally:
            self._doing.remove(activity)
            self._report_greatest()

    def _report_greatest(self) -> None:
        if not self.aborted:
            self._call("worker.progress", activity=next((it for it in ACTIVITIES if it in self._doing), "other"))

    async def _streamed(self) -> None:
        if self._streaming:
            await asyncio.wait([self._streaming])

    async def _send_text(self) -> None:
        """One call is out at a time, and what comes meanwhile shares the next. A preview is not worth failing for."""
        try:
            while self._unsent_text:
                text, self._unsent_text = "".join(self._unsent_text), []
                for start in range(0, len(text) or 1, MAX_TEXT):
                    with suppress(QueueError):
                        await self._call("worker.progress", text=text[start : start + MAX_TEXT])
        finally:
            self._streaming = None
