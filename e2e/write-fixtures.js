// Drives a released gateway until its store has every field set, records its lists, and kills it.
//
//   node e2e/write-fixtures.js LISTS_FILE QUEUE_CLI SERVE_OPTION...
//
// docs/store-format.md has the commands that turn the result into fixtures.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const [listsFile, binary, ...serveOptions] = process.argv.slice(2);
const ADMIN_TOKEN = "the-admin-token-of-a-test";
const YEAR_MS = 365 * 24 * 3600 * 1000;

const configFile = join(mkdtempSync(join(tmpdir(), "fixtures")), "config.json5");
writeFileSync(
  configFile,
  JSON.stringify({
    messages: { queue: { debounceMs: 0, cap: 2 }, inbound: { byChannel: { whatsapp: 60_000 } } },
    agents: { defaults: { maxConcurrent: 50 } },
    queue: { abortGraceMs: 600_000, maxTextBytes: 200 },
  }),
);
const gateway = spawn(
  binary,
  ["serve", "--listen", "127.0.0.1:0", "--agent", "remote", "--config", configFile, ...serveOptions],
  { env: { ...process.env, QUEUE_TOKEN: ADMIN_TOKEN }, stdio: ["ignore", "pipe", "inherit"] },
);
const [url] = String(await once(gateway.stdout, "data")).match(/http:[^,]+/);

async function call(method, params = {}, token = ADMIN_TOKEN) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
  const response = await fetch(`${url}/rpc`, { method: "POST", body, headers: { authorization: `Bearer ${token}` } });
  const { result, error } = await response.json();
  if (error) throw new Error(`${method}: ${error.message}`);
  return result;
}

const ignoreError = () => {};
const createToken = async (grant) => (await call("tokens.create", grant)).token;
const bridgeToken = await createToken({ owner: "slack", role: "bridge" });
const workerToken = await createToken({ owner: "pool", role: "worker", agents: ["default", "billing"] });
const userToken = await createToken({ owner: "ann", role: "user", expiresInMs: YEAR_MS });
await call("tokens.revoke", { id: (await call("tokens.create", { owner: "gone", role: "user" })).id });

const sent = {};
const callAsWorker = (method, params) => call(`worker.${method}`, params, workerToken);
const takeTurn = (agent) => callAsWorker("take", { agent, idempotencyKey: crypto.randomUUID(), timeoutMs: 5000 });
const takeReplies = async (channel) => (await call("replies.take", { channel }, bridgeToken)).replies;

async function send(sessionKey, message, options = {}) {
  const params = { sessionKey, message, owner: "ann", channel: sessionKey, idempotencyKey: message, ...options };
  sent[message] = { sessionKey, runId: (await call("chat.send", params, bridgeToken)).runId };
  return sent[message];
}

async function startTurn(sessionKey, message, options = {}) {
  await send(sessionKey, message, options);
  return (await takeTurn(options.agent)).turn;
}

// Interrupted messages: the worker's lease ends. One of them is retried.
await startTurn("lost", "interrupted");
await startTurn("retried", "interrupted and retried");
await sleep(16_000);
await call("sessions.hold", { sessionKey: "retried", owner: "ann" });
await call("interrupted.retry", sent["interrupted and retried"]);

// Ended messages, with replies in each state of delivery.
await callAsWorker("finish", { turn: await startTurn("acked", "acked"), reply: "Booked.", data: { table: 4 } });
await call("replies.ack", { ids: [(await takeReplies("acked"))[0].id] }, bridgeToken);
await callAsWorker("finish", { turn: await startTurn("failed", "failed"), error: "the model is down" });
await call("replies.fail", { id: (await takeReplies("failed"))[0].id, permanent: true, error: "HTTP 404" });
await callAsWorker("finish", { turn: await startTurn("resent", "resent"), reply: "Again.", data: [1] });
const [{ id: resentId }] = await takeReplies("resent");
await call("replies.fail", { id: resentId, permanent: true });
await call("replies.retry", { id: resentId });
await takeReplies("resent");
await call("replies.fail", { id: resentId, retryAfterMs: 3_600_000, error: "HTTP 429" });
await call("chat.send", { sessionKey: "ann:own", message: "/queue followup debounce:2s cap:7 drop:old" }, userToken);
const stoppedTurn = await startTurn("stopped", "stopped");
await call("chat.abort", { sessionKey: "stopped" });
await callAsWorker("finish", { turn: stoppedTurn });
await send("expired", "expired", { expireAfterMs: 0, agent: "nobody" });
await send("refused", "x".repeat(201)).catch(ignoreError);

// Pauses of each scope.
for (const [scope, options] of Object.entries({ session: {}, group: { group: "acme" }, lane: { lane: "cron" } })) {
  const turn = await startTurn(`paused-${scope}`, `paused ${scope}`, options);
  await callAsWorker("finish", { turn, error: "HTTP 429", retryAfterMs: 3_600_000, scope });
}

// A run that follows a reset, and has a memo, a steer, an answer, an open question, a `say` and two children.
await call("sessions.reset", { sessionKey: "busy" });
const route = { chat: "C1", thread: "T1", agent: "billing" };
const turn = await startTurn("busy", "refund order 7", {
  ...route,
  sender: "Ann",
  metadata: { photo: "https://example.com/7.png" },
  attachment: { label: "7.png", bytes: 5120 },
  group: "tenant",
  expireAfterMs: YEAR_MS,
});
await callAsWorker("memo", { turn, text: "thread-7" });
await send("busy", "and order 8", route);
await callAsWorker("seam", { turn, idempotencyKey: "seam-1" });
const firstAsk = callAsWorker("ask", { turn, text: "Which card?", idempotencyKey: "ask-1" });
const [firstQuestion] = await takeReplies("busy");
await call("replies.ack", { ids: [firstQuestion.id] }, bridgeToken);
await send("busy", "the blue one", { ...route, answers: firstQuestion.id });
await firstAsk;
const question = { text: "Refund $9?", choices: ["yes", "no"], approver: "manager", timeoutMs: YEAR_MS };
callAsWorker("ask", { turn, ...question, idempotencyKey: "ask-2" }).catch(ignoreError);
await call("replies.ack", { ids: [(await takeReplies("busy"))[0].id] }, bridgeToken);
await callAsWorker("say", { turn, text: "One moment.", data: { step: 2 }, idempotencyKey: "say-1" });
callAsWorker("ask", { turn, text: "Anything else?", idempotencyKey: "ask-3" }).catch(ignoreError);
await callAsWorker("progress", { turn, activity: "tool" });
callAsWorker("child", { turn, message: "active child", idempotencyKey: "child-1" }).catch(ignoreError);
await takeTurn();
callAsWorker("child", { turn, message: "waiting child", agent: "billing", idempotencyKey: "child-2" }).catch(
  ignoreError,
);
await send("busy", "demoted", { owner: "bob", mode: "interrupt" });

// A run that is being aborted.
await startTurn("aborting", "aborting");
await call("chat.abort", { sessionKey: "aborting" });

// Waiting messages, for an agent that has no worker.
const waiting = { agent: "nobody" };
for (let index = 1; index <= 6; index++) await send("flood", `flood ${index}`, waiting);
await send("burst", "photo 1", { ...waiting, channel: "whatsapp" });
await send("burst", "photo 2", { ...waiting, channel: "whatsapp" });
await send("own", "/queue collect debounce:2s cap:5 drop:old own settings", waiting);
await send("own", "from a guest", { ...waiting, guest: true });
await call("sessions.hold", { sessionKey: "held" });
await call("chat.send", { sessionKey: "held", message: "from the admin" });
await call("sessions.settings", { sessionKey: "held", mode: "collect" });
await call("lanes.set", { lane: "indexing", cap: 0 });
await call("settings.set", { drop: "new" });

const lists = { tokens: { bridgeToken, workerToken, userToken }, turn, calls: [] };
const outcomes = ["acked", "failed", "resent", "stopped", "expired", "interrupted"];
for (const [method, params] of [
  ...["sessions", "tasks", "questions", "interrupted", "replies", "tokens"].map((name) => [`${name}.list`, {}]),
  ...outcomes.map((message) => ["chat.wait", sent[message]]),
  ["sessions.settings", { sessionKey: "ann:own", owner: "ann" }],
  ["sessions.settings", { sessionKey: "held" }],
]) {
  lists.calls.push({ method, params, result: await call(method, params) });
}
await sleep(200);
gateway.kill("SIGKILL");
writeFileSync(listsFile, `${JSON.stringify(lists, null, 1)}\n`);
