// A support bot: a webhook on the way in, an agent with a tool and an approval, and a post on the way out.
//
// npm install ai @ai-sdk/openai-compatible zod
// WEBHOOK_SECRET=... CHAT_URL=https://chat.example/post OPENAI_BASE_URL=... OPENAI_API_KEY=... MODEL=... node bot.ts
//
// The chat platform posts {id, chat, user, text} to /webhook, with `answers` if a question's button was pressed.

import { createHash, timingSafeEqual } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { tool } from "ai";
import { local, type Turn } from "queue-client";
import { run } from "queue-client/ai";
import { z } from "zod";

const text = z.string();
const env = z
  .object({ WEBHOOK_SECRET: text, CHAT_URL: text, OPENAI_BASE_URL: text, OPENAI_API_KEY: text, MODEL: text })
  .parse(process.env);
const Event = z.object({ id: text, chat: text, user: text, text, answers: z.number().optional() });
const model = createOpenAICompatible({ name: "any", baseURL: env.OPENAI_BASE_URL, apiKey: env.OPENAI_API_KEY })(
  env.MODEL,
);
const hash = (text: string) => createHash("sha256").update(text).digest();

async function answer(turn: Turn): Promise<string> {
  const refund = tool({
    description: "Refunds an order.",
    inputSchema: z.object({ order: z.number() }),
    async execute({ order }) {
      const consent = await turn.ask(`Refund order ${order}?`, { choices: ["yes", "no"] });
      return consent === "yes" ? `Order ${order} is refunded.` : "The customer did not agree."; // Call your shop here.
    },
  });
  const file = `transcripts/${hash(turn.session).toString("hex")}.json`;
  if (turn.reset) rmSync(file, { force: true });
  const messages = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : [];
  const result = await run(turn, {
    model,
    instructions: "You help customers with their orders.",
    tools: { refund },
    messages,
  });
  writeFileSync(`${file}.new`, JSON.stringify(result.messages));
  renameSync(`${file}.new`, file);
  return result.text;
}

mkdirSync("transcripts", { recursive: true });
const queue = await local();
queue.worker(answer);
queue.replies(
  async ({ id, chat, text, choices }, { signal }) => {
    const body = JSON.stringify({ id, chat, text, buttons: choices });
    const response = await fetch(env.CHAT_URL, { method: "POST", body, signal });
    if (!response.ok) throw new Error(`the chat platform answered ${response.status}`);
  },
  { channel: "chat" },
);

createServer(async (request, response) => {
  if (!timingSafeEqual(hash(`${request.headers["x-secret"]}`), hash(env.WEBHOOK_SECRET))) {
    return response.writeHead(401).end();
  }
  try {
    const { id, chat, user, text, answers } = Event.parse(await json(request));
    await queue.send(`chat:${chat}`, text, { id, owner: user, channel: "chat", chat, answers });
    response.end(); // Only now that it is stored. After an error the platform sends it again.
  } catch (error) {
    console.error(error);
    response.writeHead(500).end();
  }
}).listen(Number(process.env.PORT ?? 8080), "127.0.0.1");
