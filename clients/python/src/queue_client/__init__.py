"""Send to, work for and deliver from the command queue for AI agents. Begin with `connect` or `local`."""

from . import wire
from ._errors import Aborted, Denied, GiveUp, NoAnswer, NotFound, QueueError, Refused, RetryAfter, Unavailable
from ._local import local
from ._queue import Queue, connect
from ._receipt import Receipt
from ._turn import Turn, current_turn
from ._values import Answer, Batch, Message, Outcome, Reply, Result

__all__ = [
    "Aborted",
    "Answer",
    "Batch",
    "Denied",
    "GiveUp",
    "Message",
    "NoAnswer",
    "NotFound",
    "Outcome",
    "Queue",
    "QueueError",
    "Receipt",
    "Refused",
    "Reply",
    "Result",
    "RetryAfter",
    "Turn",
    "Unavailable",
    "connect",
    "current_turn",
    "local",
    "wire",
]
