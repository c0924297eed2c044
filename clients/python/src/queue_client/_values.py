"""What handlers and senders are given. `wire` has the same as the gateway spells it."""

from dataclasses import dataclass
from typing import Any, Self

from . import wire


def millis(seconds: float | None) -> int | None:
    return None if seconds is None else max(round(seconds * 1000), 0)


@dataclass(slots=True)
class Message:
    """One message of a turn."""

    text: str
    metadata: Any
    attachment: wire.Attachment | None
    sender: str | None
    run_id: str
    arrived_at: float
    """In seconds since 1970."""

    @classmethod
    def _read(cls, it: wire.Message | wire.Answer) -> Self:
        return cls(it["text"], it["metadata"], it["attachment"], it["sender"], it["runId"], it["arrivedAt"] / 1000)


@dataclass(slots=True)
class Batch:
    """What a turn is given at one time."""

    prompt: str
    """All of it as text for a model."""
    messages: list[Message]
    summarized: list[Message]
    """Those that overflow has summarized, whole."""
    superseded: list[Message]
    """After an interrupt: what it aborted or superseded. They are not in the prompt."""

    @classmethod
    def _read(cls, it: wire.Messages | wire.Turn) -> Self:
        lists = it["messages"], it["summarized"], it["superseded"]
        return cls(it["prompt"], *(list(map(Message._read, messages)) for messages in lists))


@dataclass(slots=True)
class Answer:
    """What answered a question."""

    message: Message
    owner: str | None
    choice: str | None
    """Which of the choices it is, spelt as the question spelt it."""


@dataclass(slots=True)
class Result:
    """Return it from a handler to give any JSON beside the answer."""

    text: str
    data: Any = None


@dataclass(slots=True)
class Reply:
    """Anything that goes back to a chat."""

    id: int
    """The same at each attempt. Give it to a platform that can drop repeats."""
    kind: wire.Kind
    text: str
    """What to post, whatever its kind."""
    data: Any
    choices: list[str] | None
    """A question's. To answer it by a button, send one of them with `answers=reply.id`."""
    approver: str | None
    session: str
    owner: str | None
    channel: str
    chat: str | None
    thread: str | None
    metadata: Any
    """That of the message that it replies to."""
    run_ids: list[str]
    """The messages that it answers."""
    attempt: int
    streamed: bool
    """Its whole text has already gone out as a stream."""

    @classmethod
    def _read(cls, it: wire.Reply) -> Self:
        content = it["id"], it["kind"], it["text"], it["data"], it.get("choices"), it.get("approver")
        address = it["sessionKey"], it["owner"], it["channel"], it["chat"], it["thread"]
        return cls(*content, *address, it["metadata"], it["runIds"], it["attempt"], it["streamed"])


@dataclass(slots=True)
class Outcome:
    """How a message ended."""

    status: wire.OutcomeStatus
    reply: str | None
    data: Any
    error: str | None
    reason: str | None
    """A stable word for why it was aborted or dropped."""
    via: wire.Via | None
    """How it got into its run."""
    reply_id: int | None
    """Messages that were answered together have the same."""

    @classmethod
    def _read(cls, it: wire.Outcome | wire.ChildOutcome) -> Self:
        return cls(it["status"], it["reply"], it["data"], it["error"], it["reason"], it["via"], it["replyId"])
