import asyncio
import signal
import sys
from asyncio.subprocess import PIPE

import pytest
from conftest import ADMIN

import queue_client
from queue_client import Denied, NoAnswer, Result, RetryAfter


async def test_a_turn_has_its_messages_its_memo_and_the_reset_mark(queue):
    @queue.worker(agent="billing")
    async def _(turn):
        seen = [turn.messages[0].metadata, turn.memo, turn.reset]
        await turn.set_memo("kept")
        return Result("done", seen)

    async def run():
        return (await (await queue.send("s", "a", agent="billing", metadata={"n": 1})).outcome()).data

    assert [await run(), await run()] == [[{"n": 1}, None, False], [{"n": 1}, "kept", False]]
    await queue.call("sessions.reset", {"sessionKey": "s"})
    assert await run() == [{"n": 1}, None, True]


@pytest.mark.parametrize("answer", [ValueError("no"), 42, Result("a", object()), "x" * (5 << 20)], ids=type)
async def test_a_handler_that_fails_or_gives_what_cannot_be_sent_fails_its_turn(queue, answer):
    @queue.worker
    async def _(turn):
        if isinstance(answer, Exception):
            raise answer
        return answer

    with pytest.raises(NoAnswer, match="ended as failed"):
        await (await queue.send("s", "a")).reply()


@pytest.mark.parametrize(("uses_tool", "status"), [(False, "completed"), (True, "failed")])
async def test_a_rate_limit_is_tried_again_unless_a_tool_ran(queue, uses_tool, status):
    @queue.worker
    async def _(turn):
        async with turn.person(), turn.tool() if uses_tool else turn.model():
            if turn.attempt == 1:
                raise RuntimeError("a framework wraps it") from RetryAfter(0.01)

    assert (await (await queue.send("s", "a")).outcome()).status == status


async def test_waiting_for_a_child_or_a_person_takes_no_slot(queue):
    @queue.worker(agent="one", concurrency=1)
    async def _(turn):
        if turn.prompt == "ask":
            return await turn.ask("Sure?")
        if turn.prompt == "parent":
            return " ".join(await asyncio.gather(turn.child("a"), turn.child("b")))
        return turn.prompt.upper()

    asking = await queue.send("first", "ask", agent="one")
    assert await (await queue.send("second", "parent", agent="one")).reply() == "A B"
    await asking.cancel()


async def test_a_steer_that_the_handler_never_took_gets_a_later_turn(queue):
    steers = asyncio.Queue()

    @queue.worker
    async def _(turn):
        if turn.prompt == "a":
            steers.put_nowait(await queue.send("s", "b"))
            seam = asyncio.create_task(turn.seam())
            await asyncio.sleep(0)
            seam.cancel()
        return turn.prompt

    await queue.send("s", "a")
    assert await (await steers.get()).reply() == "b"


async def test_a_question_that_is_cancelled_is_closed(queue):
    @queue.worker
    async def _(turn):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(turn.ask("Sure?"), 0.1)
        return str((await queue.call("questions.list"))["questions"])

    assert await (await queue.send("s", "a")).reply() == "[]"


async def test_a_worker_whose_token_may_not_work_ends_its_block(gateway, queue):
    token = (await queue.call("tokens.create", {"owner": "ann", "role": "user"}))["token"]
    with pytest.raises(Denied):
        async with queue_client.connect(gateway.url, token) as ann:
            ann.worker(lambda turn: turn.ask("?"))
            await asyncio.Future()


WORKER = """
import asyncio, sys, queue_client
async def main():
    async with queue_client.connect(*sys.argv[1:]) as queue:
        @queue.worker
        async def handle(turn):
            print(flush=True)
            await asyncio.to_thread(sys.stdin.read)
            return "finished"
        try:
            await asyncio.Future()
        finally:
            print(flush=True)
asyncio.run(main())
"""


@pytest.mark.parametrize(("signal_number", "exit_code"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
async def test_a_signal_cancels_a_block_without_serve_and_drains_its_worker(gateway, queue, signal_number, exit_code):
    arguments = ["-c", WORKER, gateway.url, ADMIN]
    worker = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    sent = await queue.send("s", "a")
    await worker.stdout.readline()
    worker.send_signal(signal_number)
    await worker.stdout.readline()
    worker.stdin.close()
    assert await sent.reply() == "finished"
    assert (await worker.communicate(), worker.returncode) == ((b"", b""), exit_code)


async def test_signal_handlers_are_restored_and_an_apps_own_is_kept(gateway):
    def own_handler(number, frame):
        raise AssertionError(f"unexpected signal {number}")

    sigint_handler, sigterm_handler = signal.getsignal(signal.SIGINT), signal.signal(signal.SIGTERM, own_handler)
    try:
        async with queue_client.connect(gateway.url, ADMIN) as queue:
            queue.worker(lambda turn: asyncio.sleep(0))
            assert signal.getsignal(signal.SIGTERM) is own_handler
        assert (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)) == (sigint_handler, own_handler)
    finally:
        signal.signal(signal.SIGTERM, sigterm_handler)


async def test_a_handler_that_cancels_its_own_task_still_reports(queue):
    posted = asyncio.Queue()

    @queue.worker
    async def _(turn):
        asyncio.current_task().cancel()
        return turn.prompt

    @queue.replies
    async def _(reply):
        asyncio.current_task().cancel()
        posted.put_nowait(reply.text)

    for text in "ab":
        await queue.send("s", text, channel="slack", mode="followup")
    assert [await posted.get(), await posted.get()] == ["a", "b"]


async def test_an_unusable_proxy_setting_is_reported_rather_than_hanging(gateway, monkeypatch):
    monkeypatch.setenv("https_proxy", "ftp://127.0.0.1")
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(queue_client.Unavailable, match="proxy"):
        # This address reaches the test's gateway, but is not exempt from the proxy as loopback is.
        async with queue_client.connect(f"http://0.0.0.0:{gateway.port}", ADMIN, retry_timeout=0):
            pass


async def test_a_local_gateway_keeps_its_queue_and_names_why_it_cannot_start(tmp_path):
    for status in ("waiting", "duplicate"):
        async with queue_client.local(tmp_path) as queue:
            assert (await queue.send("s", "a", id="1")).status == status
    with pytest.raises(queue_client.QueueError, match=r"missing\.json5"):
        async with queue_client.local(tmp_path, config="missing.json5"):
            pass
