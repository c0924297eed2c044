"""Runs the program of one scenario's client through this package. See clients/scenarios/README.md."""

import asyncio
import json
import os
import sys
import time

import queue_client

PROGRAM = json.loads(sys.argv[1])


class UnprintableError(Exception):
    def __str__(self):
        raise ValueError("no text")


ERRORS = {
    "error": lambda: RuntimeError("scripted failure"),
    "cancellation": asyncio.CancelledError,
    "unprintable": UnprintableError,
    "negativeRetryAfter": lambda: queue_client.RetryAfter(-1),
}


def log_event(event):
    os.write(1, f"{PROGRAM['name']} {event}\n".encode())


def is_open(gate):
    return os.path.exists(f"{gate}.gate")


async def run_action(turn, action):
    """A result other than None becomes the answer."""
    match action:
        case ["wait", gate]:
            while not is_open(gate):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        case ["block", gate]:
            while not is_open(gate):
                time.sleep(0.01)  # noqa: ASYNC251
        case ["throw", kind]:
            raise ERRORS[kind]()
        case ["answer", text, *count]:
            return text * (count[0] if count else 1)
        case ["seam"]:
            return (await turn.seam()).prompt
        case ["ask", text]:
            return await turn.ask(text)
        case _:
            sys.exit(f"unknown action: {action}")


async def run_script(turn, label, script):
    log_event(f"start {label}")
    answer = label
    try:
        for action in script.get("actions", []):
            answer = await run_action(turn, action) or answer
    except asyncio.CancelledError:
        if not asyncio.current_task().cancelling():
            raise
        log_event(f"stop {label}")
        if "answerWhenStopped" in script:
            return script["answerWhenStopped"]
        raise
    return answer


async def handle_turn(turn):
    return await run_script(turn, turn.prompt, PROGRAM["worker"].get(turn.prompt, {}))


async def post_reply(reply):
    label = f"{reply.text}#{reply.attempt}"
    await run_script(None, label, PROGRAM["bridge"].get(label, {}))


async def main():
    concurrency, drain = PROGRAM.get("concurrency", 16), PROGRAM.get("drainMs", 60_000) / 1000
    if PROGRAM.get("local"):
        client = queue_client.local("local", drain=drain)
    else:
        client = queue_client.connect(PROGRAM["urls"], PROGRAM["token"], drain=drain)
    async with client as queue:
        if "worker" in PROGRAM:
            queue.worker(concurrency=concurrency)(handle_turn)
        if "bridge" in PROGRAM:
            queue.replies(concurrency=concurrency)(post_reply)
        log_event("ready")
        if "send" in PROGRAM:
            log_event(f"received {await (await queue.send('s', PROGRAM['send'])).reply()}")
        await queue.serve()


asyncio.run(main())
