from . import wire
from ._connection import Connection
from ._errors import NoAnswer
from ._values import Outcome


class Receipt:
    """A message that the gateway has stored."""

    def __init__(self, connection: Connection, session: str, owner: str | None, details: wire.Sent) -> None:
        self.run_id = details["runId"]
        self.status = details["status"]
        """Where it stood then. `duplicate` means that its id had come before, and the rest is about the first one."""
        self.details = details
        """All that the gateway said, such as what it waits for."""
        self._connection = connection
        self._name = {"sessionKey": session, "runId": self.run_id, "owner": owner}

    async def outcome(self) -> Outcome:
        """Waits for its end, through restarts of the gateway."""
        while True:
            params = {**self._name, "timeoutMs": self._connection.timeouts["maxWaitMs"]}
            outcome = Outcome._read(await self._connection.call("chat.wait", params))
            if outcome.status not in ("timeout", "deferred"):
                return outcome

    async def reply(self) -> str:
        """Waits for its answer, which is empty if the agent said nothing. If there is none, it raises `NoAnswer`."""
        outcome = await self.outcome()
        if outcome.status not in ("completed", "command"):
            raise NoAnswer(outcome)
        return outcome.reply or ""

    async def cancel(self) -> None:
        """Drops it if it waits, or aborts the run that it started."""
        await self._connection.call("chat.abort", self._name)
