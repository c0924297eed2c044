// The helper on the real package, judged by what the model is sent.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { tool } from "ai";
import { run } from "queue-client/ai";
import { z } from "zod";

import { createDeferred, joinTexts, listen, setUp } from "./support.js";

const CALL = { tool_calls: [{ index: 0, id: "c", type: "function", function: { name: "work", arguments: "{}" } }] };

/** Each step of `script` is a delta, or gives one. */
async function start(t, queue, script, execute) {
  const heard = [];
  const server = createServer(async (request, response) => {
    const { messages } = await json(request);
    heard.push(messages.flatMap(({ role, content }) => (role === "user" ? [content] : [])).join());
    const step = script.shift();
    const delta = typeof step === "function" ? await step(response) : step;
    const choices = [{ delta }, { delta: {}, finish_reason: delta.content ? "stop" : "tool_calls" }];
    response.writeHead(200, { "content-type": "text/event-stream", connection: "close" });
    response.end(choices.map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`).join(""));
  });
  const model = createOpenAICompatible({ name: "mock", baseURL: await listen(t, server) })("mock");
  const tools = { work: tool({ inputSchema: z.object({}), execute }) };
  queue.worker(async (turn) => (await run(turn, { model, tools })).text);
  return heard;
}

test("steers reach each later model call once", async (t) => {
  const { queue } = await setUp(t);
  const states = [];
  const firstAnswer = () => queue.send("s", "c").then(() => ({ content: "first. " }));
  const heard = await start(t, queue, [CALL, CALL, firstAnswer, { content: "last." }], async () => {
    if (states.push((await queue.call("runs.list")).runs[0].state) === 1) await queue.send("s", "b");
    return "done";
  });
  assert.equal(await joinTexts(queue.stream("s", "a")), "first. last.");
  assert.deepEqual([heard, states], [["a", "a,b", "a,b", "a,b,c"], Array(2).fill("in a tool call")]);
});

for (const during of ["model", "tool"]) {
  test(`an abort reaches the ${during} call`, async (t) => {
    const { queue, errors } = await setUp(t);
    const [started, ended] = [createDeferred(), createDeferred()];
    const hang = (emitter, event) => (
      started.resolve(),
      once(emitter, event)
        .then(ended.resolve)
        .then(() => CALL)
    );
    const step = during === "model" ? (response) => hang(response, "close") : CALL;
    await start(t, queue, [step], (_, { abortSignal }) => hang(abortSignal, "abort"));
    const sent = await queue.send("s", "a");
    await started;
    await sent.cancel();
    await ended;
    assert.deepEqual([(await sent.outcome()).status, errors], ["aborted", []]);
  });
}
