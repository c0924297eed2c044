import math
from typing import TypeVar

from . import wire
from ._values import Outcome

E = TypeVar("E", bound=BaseException)


class QueueError(Exception):
    """A call failed."""

    def __init__(self, message: str, reason: str, in_doubt: bool = False) -> None:
        super().__init__(message)
        self.reason = reason
        """A stable word, such as `full`, `limit` or `too_late`."""
        self.in_doubt = in_doubt
        """It may have taken effect all the same. Send a message again only with the same id."""


class Denied(QueueError):
    """The token is not valid, or may not do that."""


class NotFound(QueueError):
    """There is no such message, turn or reply, or no longer."""


class Refused(QueueError):
    """The queue did not let it in, or not any more."""


class Unavailable(QueueError):
    """The gateway could not be reached, or could not store, for as long as the client was willing to wait."""


class NoAnswer(QueueError):
    """A message ended without an answer: it failed, or was aborted, dropped or interrupted."""

    def __init__(self, outcome: Outcome) -> None:
        cause = outcome.error or outcome.reason
        message = f"the message ended as {outcome.status}" + (f": {cause}" if cause else "")
        super().__init__(message, outcome.reason or outcome.status)
        self.outcome = outcome


class Aborted(QueueError):
    """A call was made on a turn that has been aborted, or has ended."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"the turn was aborted: {reason}", reason)


class LeaseExpired(QueueError):
    """Logged when a handler is stopped because its lease could not be renewed."""

    def __init__(self, subject: str, lease_ms: int) -> None:
        message = f"the handler of {subject} was stopped: its lease of {lease_ms} ms was not renewed in time"
        super().__init__(message, "lease_lost")


class RetryAfter(Exception):
    """Raise it from a handler after a rate limit or an outage, to be tried again in `seconds`.

    For a turn, `scope` says what pauses. With `resumable` it is tried again even after a tool.
    """

    def __init__(
        self,
        seconds: float,
        message: str = "a rate limit was reached",
        *,
        scope: wire.Scope = "session",
        resumable: bool = False,
    ) -> None:
        if not math.isfinite(seconds):
            raise ValueError(f"seconds must be finite, not {seconds}")
        super().__init__(message)
        self.seconds, self.scope, self.resumable = seconds, scope, resumable


class GiveUp(Exception):
    """Raise it from a bridge's handler for a reply that can never be posted. That is then listed as undelivered."""


_PASSING = {"unavailable", "shutdown", "store", "busy"}
_BY_CODE = {-32001: Denied, -32002: NotFound, -32003: Refused}


def from_wire(error: wire.RpcError) -> QueueError:
    reason = error["data"]["reason"]
    kind = Unavailable if reason in _PASSING else _BY_CODE.get(error["code"], QueueError)
    return kind(error["message"], reason, error["data"].get("inDoubt", False))


def among(error: BaseException | None, kind: type[E], depth: int = 10) -> E | None:
    """Frameworks and task groups wrap what a tool or a model raises, so this looks inside too."""
    if error is None or isinstance(error, kind):
        return error
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    return next(filter(None, (among(one, kind, depth - 1) for one in inner if depth)), None)


def describe(error: BaseException) -> str:
    """Short enough for any call."""
    try:
        return f"{type(error).__name__}: {error}"[:2000]
    except Exception:
        return type(error).__name__


def in_doubt(error: QueueError) -> QueueError:
    """The same error, for a call that may have taken effect."""
    return type(error)(str(error), error.reason, True)
