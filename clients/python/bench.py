"""Times one process that sends 20,000 messages and answers them: `cargo xtask bench clients`."""

import asyncio
import tempfile
import time

import queue_client

SENDERS, EACH, IDLE_SECONDS = 64, 313, 10


async def main() -> None:
    with tempfile.TemporaryDirectory(dir="target") as state:
        async with queue_client.local(state=state) as queue:
            await queue.call("lanes.set", {"lane": "main", "cap": SENDERS})
            left, done = SENDERS * EACH, asyncio.Event()

            @queue.worker(concurrency=SENDERS)
            async def _(turn: queue_client.Turn) -> None:
                nonlocal left
                left -= 1
                if left == 0:
                    done.set()

            async def sender(name: int) -> None:
                for number in range(EACH):
                    await queue.send(f"{name}-{number}", "Please summarize that email.")

            started = time.perf_counter()
            await asyncio.gather(*map(sender, range(SENDERS)), done.wait())
            print(f"{SENDERS * EACH / (time.perf_counter() - started):.0f} turns a second")

            await asyncio.sleep(1)
            before = time.process_time()
            await asyncio.sleep(IDLE_SECONDS)
            print(f"{(time.process_time() - before) * 1000:.1f} ms of CPU in {IDLE_SECONDS} idle seconds")


asyncio.run(main())
