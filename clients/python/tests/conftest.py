import asyncio
import json
import os
import re
import signal
from pathlib import Path

import pytest
from aiohttp import web

import queue_client

ROOT = Path(__file__).parents[3]
BINARY = os.environ.setdefault("QUEUE_CLI", str(ROOT / "target/debug/queue-cli"))
ADMIN = "admin-token"

# A shell ignores SIGINT in its background jobs, and the processes that the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Gateway:
    """A gateway's process, and a proxy to it that can drop one response."""

    def __init__(self, folder):
        self.folder, self.port = folder, 0
        self.lose_answer_to = None

    async def start(self):
        config = self.folder / "queue.json5"
        config.write_text("{messages: {queue: {debounceMs: 0}}}")
        arguments = [
            "--agent=remote",
            f"--state={self.folder}",
            f"--listen=127.0.0.1:{self.port}",
            f"--config={config}",
        ]
        env = {**os.environ, "QUEUE_TOKEN": ADMIN}
        self.process = await asyncio.create_subprocess_exec(BINARY, "serve", *arguments, stdout=-1, env=env)
        self.port = int(re.search(rb":(\d+),", await self.process.stdout.readline())[1])
        self.url = f"http://127.0.0.1:{self.port}"

    async def kill(self):
        self.process.kill()
        await self.process.wait()

    async def restart(self):
        await self.kill()
        await self.start()

    async def relay(self, client_reader, client_writer):
        async def pump(reader, writer):
            while data := await reader.read(1 << 16):
                if self.lose_answer_to and self.lose_answer_to in data:
                    self.lose_answer_to = None
                    break
                writer.write(data)
            writer.transport.abort()

        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self.port)
        await asyncio.gather(
            pump(client_reader, server_writer), pump(server_reader, client_writer), return_exceptions=True
        )


@pytest.fixture
async def gateway(tmp_path):
    gateway = Gateway(tmp_path)
    await gateway.start()
    proxy = await asyncio.start_server(gateway.relay, "127.0.0.1", 0)
    gateway.link_url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    yield gateway
    proxy.close()
    if gateway.process.returncode is None:
        await gateway.kill()


@pytest.fixture
async def queue(gateway):
    async with queue_client.connect(gateway.url, ADMIN, drain=1) as queue:
        yield queue


@pytest.fixture
async def linked(gateway):
    """A client that connects through the proxy."""
    async with queue_client.connect(gateway.link_url, ADMIN, drain=1) as queue:
        yield queue


class Model:
    """A chat-completions server. Each step of its script is a text, a tool's name and arguments, or gives one."""

    def __init__(self):
        self.script, self.requests, self.posts = [], [], asyncio.Queue()

    def heard(self, text):
        """How often each request had that from the user."""
        said = ([message for message in messages if message["role"] == "user"] for messages in self.requests)
        return [json.dumps(messages).count(text) for messages in said]

    async def complete(self, request):
        body = await request.json()
        self.requests.append(body["messages"])
        step = self.script.pop(0)
        step = await step() if callable(step) else step
        message, reason = {"role": "assistant", "content": step}, "stop"
        if isinstance(step, tuple):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            call = {"index": 0, "id": f"c{len(self.requests)}", "type": "function", "function": function}
            message, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
        head = {"id": f"r{len(self.requests)}", "created": 1, "model": "mock"}
        if not body.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": reason}
            return web.json_response({**head, "object": "chat.completion", "choices": [choice]})
        choices = [{"index": 0, "delta": message}, {"index": 0, "delta": {}, "finish_reason": reason}]
        chunks = [json.dumps({**head, "object": "chat.completion.chunk", "choices": [choice]}) for choice in choices]
        events = "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])
        return web.Response(text=events, content_type="text/event-stream")

    async def post(self, request):
        """It stands in for a chat platform too."""
        self.posts.put_nowait(await request.json())
        return web.Response()


@pytest.fixture
async def model(monkeypatch):
    model, app = Model(), web.Application()
    app.add_routes([web.post("/v1/chat/completions", model.complete), web.post("/post", model.post)])
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    model.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    yield model
    await runner.cleanup()


async def until(holds):
    while not await holds():  # noqa: ASYNC110
        await asyncio.sleep(0.01)
