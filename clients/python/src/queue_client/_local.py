"""A gateway of the program's own."""

import asyncio
import os
import re
import shutil
import sysconfig
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ._errors import QueueError
from ._link import Target
from ._queue import DEFAULT_RETRY_TIMEOUT, Queue, open_queue


@asynccontextmanager
async def local(
    state: str | Path = "queue-state",
    *,
    config: str | Path | None = None,
    listen: str = "127.0.0.1:0",
    drain: float = 60,
) -> AsyncIterator[Queue]:
    """Starts a gateway on SQLite in the folder `state`, and connects to it. It ends with this process.

    It runs `QUEUE_CLI`, or the `queue-cli` that is installed beside this package or on `PATH`.
    """
    places = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    program = os.environ.get("QUEUE_CLI") or shutil.which("queue-cli", path=places)
    if not program:
        raise QueueError("queue-cli is not installed: install its wheel", "not_started")
    arguments = ["serve", "--agent=remote", f"--state={state}", f"--listen={listen}", "--until-stdin-closes"]
    arguments += ["--drain-timeout=0", *([f"--config={config}"] if config else [])]
    env = {name: value for name, value in os.environ.items() if name not in ("QUEUE_TOKEN", "QUEUE_DATABASE_URL")}
    pipe = asyncio.subprocess.PIPE
    # In a session of its own, so that Ctrl-C leaves it there for the drain.
    gateway = await asyncio.create_subprocess_exec(
        program, *arguments, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
    )
    assert gateway.stdin and gateway.stdout and gateway.stderr
    relay = None
    try:
        url = re.search(r"http://[^\s,]+", (await gateway.stdout.readline()).decode(errors="replace"))
        if not url:
            stderr_text = (await gateway.stderr.read()).decode(errors="replace").strip()
            raise QueueError(f"the gateway did not start: {stderr_text}", "not_started")
        relay = asyncio.create_task(_relay(gateway.stderr))
        token = await asyncio.to_thread(Path(state, "admin-token").read_text)
        async with open_queue(
            Target([url[0]], token.strip(), DEFAULT_RETRY_TIMEOUT, allows_proxy=False), drain
        ) as queue:
            yield queue
    finally:
        gateway.stdin.close()
        await gateway.wait()
        if relay:
            await asyncio.wait([relay])


async def _relay(log: asyncio.StreamReader) -> None:
    while text := await log.read(1 << 16):
        os.write(2, text)
