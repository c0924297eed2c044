"""A support bot: a webhook on the way in, an agent with a tool and an approval, and a post on the way out.

pip install aiohttp 'pydantic-ai-slim[openai]'
WEBHOOK_SECRET=... CHAT_URL=https://chat.example/post OPENAI_API_KEY=... MODEL=gpt-5 python bot.py

The chat platform posts {"id", "chat", "user", "text"} to /webhook, with "answers" if a question's button was pressed.
"""

import asyncio
import hmac
import os
import sqlite3

from aiohttp import ClientSession, web
from pydantic_ai import Agent, ModelMessagesTypeAdapter

import queue_client
from queue_client import Reply, Turn
from queue_client.pydantic_ai import steering

agent = Agent(f"openai-chat:{os.environ['MODEL']}", instructions="You help customers with their orders.")
transcripts = sqlite3.connect("transcripts.db", isolation_level=None)
transcripts.execute("CREATE TABLE IF NOT EXISTS transcripts (session TEXT PRIMARY KEY, messages BLOB)")


@agent.tool_plain
async def refund(order: int) -> str:
    """Refunds an order."""
    if await queue_client.current_turn().ask(f"Refund order {order}?", choices=["yes", "no"]) != "yes":
        return "The customer did not agree."
    return f"Order {order} is refunded."  # Call your shop here.


async def answer(turn: Turn) -> str:
    if turn.reset:
        transcripts.execute("DELETE FROM transcripts WHERE session = ?", [turn.session])
    row = transcripts.execute("SELECT messages FROM transcripts WHERE session = ?", [turn.session]).fetchone()
    history = ModelMessagesTypeAdapter.validate_json(row[0]) if row else []
    result = await agent.run(turn.prompt, message_history=history, capabilities=[steering(turn)])
    transcripts.execute("REPLACE INTO transcripts VALUES (?, ?)", [turn.session, result.all_messages_json()])
    return result.output


async def main() -> None:
    async with ClientSession(raise_for_status=True) as http, queue_client.local() as queue:
        queue.worker(answer)

        @queue.replies(channel="chat")
        async def post(reply: Reply) -> None:
            body = {"id": reply.id, "chat": reply.chat, "text": reply.text, "buttons": reply.choices}
            (await http.post(os.environ["CHAT_URL"], json=body)).release()

        async def receive(request: web.Request) -> web.Response:
            if not hmac.compare_digest(request.headers.get("X-Secret", "").encode(), secret):
                raise web.HTTPUnauthorized()
            event = await request.json()
            await queue.send(
                f"chat:{event['chat']}",
                event["text"],
                id=event["id"],
                owner=event["user"],
                channel="chat",
                chat=event["chat"],
                answers=event.get("answers"),
            )
            return web.Response()  # Only now that it is stored. After an error the platform sends it again.

        secret, app = os.environ["WEBHOOK_SECRET"].encode(), web.Application()
        app.router.add_post("/webhook", receive)
        server = web.AppRunner(app)
        await server.setup()
        await web.TCPSite(server, "127.0.0.1", int(os.environ.get("PORT", 8080))).start()
        await queue.serve()
        await server.cleanup()


asyncio.run(main())
