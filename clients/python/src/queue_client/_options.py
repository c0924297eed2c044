"""The keyword arguments of a message, and how the gateway spells them."""

from collections.abc import Mapping
from typing import Any, TypedDict

from . import wire
from ._values import millis


class _MessageOptions(TypedDict, total=False):
    agent: str | None
    """Whose workers take it."""
    channel: str | None
    chat: str | None
    thread: str | None
    sender: str | None
    """Names the sender in a merged prompt."""
    metadata: Any
    """Any JSON, which reaches the worker and the bridge untouched."""
    attachment: wire.Attachment | None
    expire_after: float | None
    """It is dropped if it still waits after this many seconds."""
    lane: str | None


class SendOptions(_MessageOptions, total=False):
    id: str | None
    """The chat platform's id for it. Sent again with the same id, it gets in once."""
    mode: wire.Mode | None
    answers: int | None
    """The id of the question that it answers."""
    literal: bool
    """The text is no command, whatever it starts with."""
    owner: str | None
    """This and the next two are for a bridge or the admin."""
    group: str | None
    guest: bool


class ChildOptions(_MessageOptions, total=False):
    session: str | None
    """Default: a new one below its parent's."""


_RENAMED = {"id": "idempotencyKey", "session": "sessionKey", "expire_after": "expireAfterMs"}


def to_wire(options: Mapping[str, Any]) -> dict[str, Any]:
    given = ((name, value) for name, value in options.items() if value is not None)
    return {_RENAMED.get(name, name): millis(value) if name == "expire_after" else value for name, value in given}
