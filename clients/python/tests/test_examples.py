"""Both example bots, as a chat platform sees them."""

import asyncio
import os
import signal
import socket
import sys

import aiohttp
import pytest
from conftest import ADMIN, ROOT, until

BOTS = {
    "python": [sys.executable, ROOT / "examples/python/bot.py"],
    "typescript": ["node", ROOT / "examples/typescript/bot.ts"],
}


@pytest.mark.parametrize("language", BOTS)
async def test_a_refund_is_approved_and_remembered_after_a_kill(model, tmp_path, language):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {**os.environ, "WEBHOOK_SECRET": "s", "CHAT_URL": f"{model.url}/post", "MODEL": "mock", "PORT": str(port)}

    async def say(secret="s", **event):
        body = {"chat": "c", "user": "ann", **event}
        while True:
            assert bot.returncode is None
            try:
                url = f"http://127.0.0.1:{port}/webhook"
                async with aiohttp.request("POST", url, json=body, headers={"X-Secret": secret}) as response:
                    return response.status
            except aiohttp.ClientConnectorError:
                await asyncio.sleep(0.1)

    model.script = [("refund", {"order": 7}), "Refunded.", "Order 7."]
    bot = await asyncio.create_subprocess_exec(*BOTS[language], cwd=tmp_path, env=env)
    try:
        assert await say("wrong", id="0", text="hello") == 401
        assert [await say(id="1", text="refund my order") for _ in range(2)] == [200, 200]
        question = await model.posts.get()
        await say(id="2", text="yes", answers=question["id"])
        assert (question["buttons"], (await model.posts.get())["text"]) == (["yes", "no"], "Refunded.")
        bot.kill()
        await bot.wait()
        bot = await asyncio.create_subprocess_exec(*BOTS[language], cwd=tmp_path, env=env)
        await say(id="3", text="which one?")
        while (await model.posts.get())["text"] != "Order 7.":
            pass  # The kill may have come before the last one was acknowledged.
        assert "Order 7 is refunded" in str(model.requests[-1]) and model.heard("refund my order") == [1, 1, 1]
    finally:
        bot.send_signal(signal.SIGTERM)
    assert await bot.wait() == 0


async def test_the_tutorials_bot_is_steered_and_outlasts_a_kill_of_the_gateway(gateway, queue):
    source = (ROOT / "docs/tutorial.md").read_text().split("```python\n")[1].split("```")[0]
    source = source.replace("http://127.0.0.1:7878", gateway.url)
    bot = await asyncio.create_subprocess_exec(sys.executable, "-c", source, env={**os.environ, "QUEUE_TOKEN": ADMIN})
    try:
        first = await queue.send("s", "book a table")
        await until(lambda: _has_a_run(queue))
        await queue.send("s", "for four")
        await gateway.restart()
        async for question in queue.follow("s"):
            await queue.send("s", "yes", answers=question.id)
            break
        assert await first.reply() == "Done: book a table, for four."
    finally:
        bot.kill()
        await bot.wait()


async def _has_a_run(queue):
    return (await queue.call("runs.list"))["runs"]
